PP_COMPONENT([pin], [verbs], [test "$have_verbs" = yes], [needs libibverbs])
