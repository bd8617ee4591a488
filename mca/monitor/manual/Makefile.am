libinternal_la_SOURCES += %D%/manual.c
