PP_COMPONENT([mpool], [rdma], [true])
