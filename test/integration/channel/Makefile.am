if HAVE_CMOCKA
check_PROGRAMS += %D%/test_channel %D%/test_deferring %D%/test_peers
HOST_TESTS += %D%/test_channel %D%/test_deferring %D%/test_peers
%C%_test_channel_SOURCES = %D%/test_channel.c %D%/loop.c %D%/loop.h %D%/slow.c %D%/slow.h
%C%_test_channel_LDADD = $(POOL_TEST_LIBS)
%C%_test_channel_LDFLAGS = -no-install
%C%_test_deferring_SOURCES = %D%/test_deferring.c %D%/loop.c %D%/loop.h %D%/slow.c %D%/slow.h
%C%_test_deferring_LDADD = test/integration/pool/libfixture.la $(INTERNAL_TEST_LIBS)
%C%_test_peers_SOURCES = %D%/test_peers.c %D%/loop.c %D%/loop.h \
	test/integration/grdma/rank.c test/integration/grdma/rank.h
%C%_test_peers_LDADD = $(SCENE_LIBS) $(FOOTPRINT_LIBS) $(PUBLIC_TEST_LIBS)
%C%_test_peers_LDFLAGS = -no-install

if BUILD_pin_uring
check_PROGRAMS += %D%/test_freshness
HOST_TESTS += %D%/test_freshness
%C%_test_freshness_SOURCES = %D%/test_freshness.c %D%/loop.c %D%/loop.h
%C%_test_freshness_LDADD = $(ORACLE_LIBS) $(PUBLIC_TEST_LIBS)
%C%_test_freshness_LDFLAGS = -no-install
endif
endif
