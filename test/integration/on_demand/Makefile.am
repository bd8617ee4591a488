if HAVE_CMOCKA
if BUILD_pin_verbs
check_PROGRAMS += %D%/test_capabilities %D%/test_on_demand
HOST_TESTS += %D%/test_capabilities
NEWER_GUEST_TESTS += %D%/test_on_demand
%C%_test_capabilities_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
%C%_test_capabilities_LDADD = $(PIN_TEST_LIBS) $(VERBS_LIBS)
%C%_test_capabilities_LDFLAGS = -no-install
%C%_test_on_demand_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
%C%_test_on_demand_LDADD = $(CONNECTION_LIBS) $(PIN_TEST_LIBS)
%C%_test_on_demand_LDFLAGS = -no-install
endif
endif
