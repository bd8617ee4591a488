PP_COMPONENT([pin], [verbs], [test "$have_verbs" = yes], [needs libibverbs])
AS_IF([test "$have_verbs" = yes], [
    pp_libs=$LIBS
    LIBS="$VERBS_LIBS $LIBS"
    AC_CHECK_FUNCS([ibv_is_fork_initialized ibv_reg_dmabuf_mr])
    LIBS=$pp_libs])
