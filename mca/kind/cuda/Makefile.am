libinternal_la_SOURCES += %D%/bar1.c %D%/bar1.h %D%/cuda.c %D%/driver.c %D%/driver.h %D%/libcuda.h
