PP_COMPONENT([monitor], [manual], [true], [])
