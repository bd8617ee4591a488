if BUILD_pin_verbs
pkginclude_HEADERS += opal/include/pinpool/verbs.h
libinternal_la_SOURCES += %D%/domain.c %D%/domain.h %D%/fork_effect.c %D%/fork_effect.h \
	%D%/on_demand.c %D%/on_demand.h \
	%D%/verbs.c %D%/verbs.h
libinternal_la_CPPFLAGS += $(VERBS_CFLAGS)
libinternal_la_LIBADD += $(VERBS_LIBS)
endif
