PP_COMPONENT([pin], [mlock], [true], [])
