if HAVE_VERBS
pkginclude_HEADERS += opal/include/pinpool/verbs.h
endif
