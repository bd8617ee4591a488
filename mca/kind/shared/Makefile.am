libinternal_la_SOURCES += %D%/pagemap.c %D%/pagemap.h %D%/shared.c
