EXTRA_DIST += %D%/check_gpu.sh %D%/declarations.sh
HOST_TESTS += %D%/check_gpu.sh %D%/declarations.sh

check_LTLIBRARIES += %D%/old/libcuda.la
%C%_old_libcuda_la_SOURCES = %D%/old/driver.c
%C%_old_libcuda_la_LDFLAGS = -version-info 1:0:0 -rpath /nowhere

if HAVE_CMOCKA
if HAVE_URING
check_LTLIBRARIES += %D%/libfixture.la
%C%_libfixture_la_SOURCES = %D%/card.c %D%/card.h %D%/fixture.c %D%/fixture.h
%C%_libfixture_la_CPPFLAGS = $(AM_CPPFLAGS) $(URING_CFLAGS)
CUDA_TEST_LIBS = %D%/libfixture.la test/gpu/libprogram.la $(URING_LIBS) $(PUBLIC_TEST_LIBS)

CUDA_TESTS = %D%/test_budget %D%/test_caching %D%/test_export %D%/test_loading
check_PROGRAMS += $(CUDA_TESTS)
HOST_TESTS += $(CUDA_TESTS)
# Again where the exports are real dma-bufs.
NEWER_GUEST_TESTS += %D%/test_export
%C%_test_budget_LDADD = $(CUDA_TEST_LIBS)
%C%_test_budget_LDFLAGS = -no-install
%C%_test_caching_LDADD = $(CUDA_TEST_LIBS)
%C%_test_caching_LDFLAGS = -no-install
%C%_test_export_LDADD = $(CUDA_TEST_LIBS)
%C%_test_export_LDFLAGS = -no-install
%C%_test_loading_LDADD = $(CUDA_TEST_LIBS)
%C%_test_loading_LDFLAGS = -no-install
endif
endif
