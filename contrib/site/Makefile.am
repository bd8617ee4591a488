# Two ways for a site to apply `pinpool-run --print-env` to its users' programs.
EXTRA_DIST += %D%/modulefile.in %D%/slurm-task-prolog.in

if BUILD_pin_verbs
modulefiledir = $(datadir)/modulefiles
modulefile_DATA = %D%/pinpool
pkglibexec_SCRIPTS = %D%/slurm-task-prolog
CLEANFILES += $(modulefile_DATA) $(pkglibexec_SCRIPTS)

# $(call name_bindir_from,FOLDER): the recipe for a file that is installed there.
name_bindir_from = $(MKDIR_P) $(@D) && \
	sed 's|[@]PATH_TO_BINDIR@|$(call path_from,$(1),$(bindir))|' $< >$@

%D%/pinpool: %D%/modulefile.in Makefile
	$(AM_V_GEN)$(call name_bindir_from,$(modulefiledir))

%D%/slurm-task-prolog: %D%/slurm-task-prolog.in Makefile
	$(AM_V_GEN)$(call name_bindir_from,$(pkglibexecdir))
endif
