AC_CHECK_DECL([UFFDIO_REGISTER_MODE_WP], [have_userfaultfd=yes], [have_userfaultfd=no],
    [[#include <linux/userfaultfd.h>]])
PP_COMPONENT([monitor], [userfaultfd], [test "$have_userfaultfd" = yes],
    [needs the headers of Linux 5.7 or later])
