PP_COMPONENT([kind], [dmabuf], [true], [])
