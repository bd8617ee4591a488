AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[
#include <features.h>
#if !defined(__GLIBC__) || !defined(__LP64__)
#error
#elif !defined(__x86_64__) && !defined(__AARCH64EL__)
#error
#endif
]])], [have_hooks=yes], [have_hooks=no])
PP_COMPONENT([monitor], [hooks], [test "$have_hooks" = yes], [needs glibc on x86-64 or aarch64])
PP_COMPONENT([monitor], [scan], [test "$have_hooks" = yes], [needs glibc on x86-64 or aarch64])
AM_CONDITIONAL([HOOKS_X86_64], [test "$host_cpu" = x86_64])
