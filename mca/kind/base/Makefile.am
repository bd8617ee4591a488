libinternal_la_SOURCES += %D%/kinds.c %D%/kinds.h
