libinternal_la_SOURCES += %D%/rdma.c
