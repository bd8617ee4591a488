RUN_GUEST_TESTS = %D%/regions.sh %D%/limits.sh %D%/jobs.sh %D%/programs.sh %D%/pyverbs.sh
EXTRA_DIST += %D%/launcher.sh $(RUN_GUEST_TESTS) %D%/common.sh %D%/packages.txt %D%/two_copies.c

if BUILD_pin_verbs
HOST_TESTS += %D%/launcher.sh
GUEST_TESTS += $(RUN_GUEST_TESTS)
RUN_TEST_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS) $(CMOCKA_CFLAGS)

check_LTLIBRARIES += %D%/libwire.la %D%/messages.la %D%/dlsym_hook.la
%C%_dlsym_hook_la_LDFLAGS = -module -avoid-version -rpath /nowhere
%C%_dlsym_hook_la_LIBADD = -ldl
check_LTLIBRARIES += %D%/libuct_stand_in.la
%C%_libuct_stand_in_la_SOURCES = %D%/uct_stand_in.c
%C%_libuct_stand_in_la_CPPFLAGS = $(RUN_TEST_CPPFLAGS)
%C%_libuct_stand_in_la_LDFLAGS = -module -avoid-version -rpath /nowhere
%C%_libuct_stand_in_la_LIBADD = %D%/libwire.la
%C%_libwire_la_SOURCES = %D%/wire.c %D%/wire.h contrib/examples/loopback.c
%C%_libwire_la_CPPFLAGS = $(RUN_TEST_CPPFLAGS)
%C%_libwire_la_LIBADD = $(VERBS_LIBS)
%C%_messages_la_SOURCES = %D%/messages.c
%C%_messages_la_CPPFLAGS = $(RUN_TEST_CPPFLAGS)
%C%_messages_la_LDFLAGS = -module -avoid-version -rpath /nowhere
%C%_messages_la_LIBADD = %D%/libwire.la -ldl

check_PROGRAMS += %D%/bystander %D%/go_scenes %D%/linked %D%/load_late %D%/own_pool %D%/scenes
%C%_bystander_LDADD = -ldl
%C%_go_scenes_SOURCES = %D%/scenes.c
%C%_go_scenes_CPPFLAGS = $(RUN_TEST_CPPFLAGS) -DMARKED_AS_GO
%C%_go_scenes_LDADD = %D%/libwire.la
%C%_linked_SOURCES = %D%/messages.c
%C%_linked_CPPFLAGS = $(RUN_TEST_CPPFLAGS)
%C%_linked_LDADD = %D%/libwire.la -ldl
%C%_load_late_LDADD = -ldl
%C%_own_pool_CPPFLAGS = $(RUN_TEST_CPPFLAGS)
%C%_own_pool_LDFLAGS = -no-install
%C%_own_pool_LDADD = %D%/libwire.la libpinpool.la
%C%_scenes_CPPFLAGS = $(RUN_TEST_CPPFLAGS)
%C%_scenes_LDADD = %D%/libwire.la

if HAVE_CMOCKA
check_PROGRAMS += %D%/notice
%C%_notice_CPPFLAGS = $(RUN_TEST_CPPFLAGS)
%C%_notice_LDADD = %D%/libwire.la $(CMOCKA_LIBS)
endif

if HAVE_RDMACM
check_LTLIBRARIES += %D%/rnr_retry.la
%C%_rnr_retry_la_CPPFLAGS = $(RUN_TEST_CPPFLAGS) $(RDMACM_CFLAGS)
%C%_rnr_retry_la_LDFLAGS = -module -avoid-version -rpath /nowhere
%C%_rnr_retry_la_LIBADD = -ldl
endif

if HAVE_MPICH
check_PROGRAMS += %D%/late_peer_mpich
%C%_late_peer_mpich_SOURCES = test/integration/openmpi/late_peer.c
%C%_late_peer_mpich_CPPFLAGS = $(AM_CPPFLAGS) $(MPICH_CFLAGS)
%C%_late_peer_mpich_LDADD = $(MPICH_LIBS)
endif
endif
