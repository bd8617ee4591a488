if BUILD_pin_uring
pkginclude_HEADERS += opal/include/pinpool/uring.h
libinternal_la_SOURCES += \
	%D%/issuer.c %D%/issuer.h \
	%D%/refund.c %D%/refund.h \
	%D%/ring.c %D%/ring.h \
	%D%/slots.c %D%/slots.h \
	%D%/uring.c %D%/uring.h
libinternal_la_CPPFLAGS += $(URING_CFLAGS)
libinternal_la_LIBADD += $(URING_LIBS)
endif
