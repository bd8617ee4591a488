libinternal_la_SOURCES += %D%/pin.c %D%/pin.h
