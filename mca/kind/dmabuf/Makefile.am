libinternal_la_SOURCES += %D%/dmabuf.c
