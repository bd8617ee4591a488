# The CMake package. It is made from templates, so building pinpool needs no cmake.
cmakedir = $(libdir)/cmake/pinpool
nodist_cmake_DATA = %D%/pinpool-config.cmake %D%/pinpool-config-version.cmake
CLEANFILES += $(nodist_cmake_DATA)
EXTRA_DIST += %D%/pinpool-config.cmake.in %D%/pinpool-config-version.cmake.in

%D%/pinpool-config.cmake: %D%/pinpool-config.cmake.in Makefile
	$(AM_V_GEN)$(MKDIR_P) %D% && \
		sed 's|[@]INCLUDEDIR_FROM_LIBDIR@|$(call path_from,$(libdir),$(includedir))|' $< >$@

%D%/pinpool-config-version.cmake: %D%/pinpool-config-version.cmake.in Makefile
	$(AM_V_GEN)$(MKDIR_P) %D% && \
		size=$$(echo __SIZEOF_POINTER__ | $(CC) $(CFLAGS) -E -P -x c - | grep -x '[0-9]') && \
		sed -e 's|[@]VERSION@|$(VERSION)|' -e "s|[@]POINTER_SIZE@|$$size|" $< >$@
