if BUILD_monitor_hooks
libinternal_la_SOURCES += \
	%D%/arch.h \
	%D%/arrivals.c %D%/arrivals.h \
	%D%/hooks.c \
	%D%/intercept.c %D%/intercept.h \
	%D%/libc.c %D%/libc.h \
	%D%/patch.c %D%/patch.h \
	%D%/peers.c %D%/peers.h \
	%D%/scan.c
if HOOKS_X86_64
libinternal_la_SOURCES += %D%/arch_x86_64.c
else
libinternal_la_SOURCES += %D%/arch_aarch64.c
endif
endif
