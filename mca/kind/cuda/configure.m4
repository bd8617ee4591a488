PP_COMPONENT([kind], [cuda], [true], [])
