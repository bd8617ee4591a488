PP_COMPONENT([pin], [uring], [test "$have_uring" = yes], [needs liburing])
