# What a cmocka program links with: the first for tests of the public calls, the second for tests
# that look inside.
PUBLIC_TEST_LIBS = %D%/libsupport.la libpinpool.la $(CMOCKA_LIBS)
INTERNAL_TEST_LIBS = %D%/libsupport.la libinternal.la $(CMOCKA_LIBS)

if HAVE_CMOCKA
check_LTLIBRARIES += %D%/libsupport.la
%C%_libsupport_la_SOURCES = %D%/testing.h %D%/fake_device.c %D%/fake_device.h \
	%D%/unprivileged.c %D%/unprivileged.h
endif
EXTRA_DIST += %D%/tap.sh %D%/packages.txt
EXTRA_DIST += %D%/random.h
