PP_COMPONENT([mpool], [grdma], [true], [])
