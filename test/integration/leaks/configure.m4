# A sanitizer brings its own allocator and mappings, and cannot run under another checker.
AS_CASE(["$CC $CFLAGS"], [*-fsanitize=*address* | *-fsanitize=*thread* | *-fsanitize=*leak*],
    [pp_test_leaks=no], [pp_test_leaks=yes])
AM_CONDITIONAL([TEST_LEAKS], [test "$pp_test_leaks" = yes])
