libinternal_la_SOURCES += %D%/mlock.c
