EXTRA_DIST += %D%/run %D%/execute %D%/longest %D%/tally.awk %D%/test_runner.sh
HOST_TESTS += %D%/test_runner.sh

RUN_TESTS = srcdir='$(srcdir)' system_param_file='$(sysconfdir)/pinpool-mca-params.conf' \
	CC='$(CC)' MAKE=make LINT_CPPFLAGS='$(LINT_CPPFLAGS)' $(srcdir)/%D%/run

check-local:
if !HAVE_CMOCKA
	@echo "The tests need cmocka (Debian: libcmocka-dev)." >&2; exit 1
endif
	@$(RUN_TESTS) '$(HOST_TESTS)' '$(VERBS_TESTS)' '$(GUEST_TESTS)' '$(if $(WITH_LINT),$(LINT_TESTS))' \
		'$(NEWER_GUEST_TESTS)'

# For an owner of RDMA hardware: the verbs tests, on that device and never in the guest.
.PHONY: check-verbs
check-verbs:
	@$(MAKE) $(AM_MAKEFLAGS) check WHERE=device HOST_TESTS= GUEST_TESTS= NEWER_GUEST_TESTS=

.PHONY: check-programs
check-programs: $(check_LTLIBRARIES) $(check_PROGRAMS)

.PHONY: lint
lint:
	@$(RUN_TESTS) '' '' '' '$(LINT_TESTS)'

clean-local:
	rm -rf test-logs
