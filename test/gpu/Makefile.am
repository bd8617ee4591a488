EXTRA_DIST += %D%/bundle

# The tests' side of CUDA, for check-gpu and for test/integration/cuda.
check_LTLIBRARIES += %D%/libprogram.la
%C%_libprogram_la_SOURCES = %D%/api.h %D%/program.c %D%/program.h
%C%_libprogram_la_LIBADD = -ldl

# It comes out as .libs/libcuda.so.1, and is never installed.
check_LTLIBRARIES += %D%/stand_in/libcuda.la
%C%_stand_in_libcuda_la_SOURCES = %D%/stand_in/devices.c %D%/stand_in/inside.h \
	%D%/stand_in/memory.c %D%/stand_in/pointers.c %D%/stand_in/space.c %D%/stand_in/stand_in.h
%C%_stand_in_libcuda_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
%C%_stand_in_libcuda_la_LDFLAGS = -version-info 1:0:0 -rpath /nowhere

check_PROGRAMS += %D%/check-gpu
%C%_check_gpu_SOURCES = %D%/main.c %D%/questions.c %D%/steps.h %D%/trials.c
%C%_check_gpu_LDADD = %D%/libprogram.la libinternal.la
%C%_check_gpu_LDFLAGS = -no-install

# For an owner of an NVIDIA GPU. Neither needs cmocka, a CUDA toolkit or an RDMA card.
.PHONY: check-gpu check-gpu-bundle
check-gpu: %D%/check-gpu
	@%D%/check-gpu $(STEPS)

check-gpu-bundle: %D%/check-gpu
	@$(srcdir)/%D%/bundle %D%/check-gpu check-gpu-bundle

CLEANFILES += check-gpu-bundle/run check-gpu-bundle/lib/* check-gpu-bundle/glibc/*
