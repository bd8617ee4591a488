if BUILD_monitor_userfaultfd
libinternal_la_SOURCES += %D%/headroom.c %D%/headroom.h %D%/userfaultfd.c
endif
