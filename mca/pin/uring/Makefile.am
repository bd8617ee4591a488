if HAVE_URING
pkginclude_HEADERS += opal/include/pinpool/uring.h
endif
