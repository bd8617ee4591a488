PP_COMPONENT([kind], [shared], [true], [])
