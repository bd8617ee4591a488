libinternal_la_SOURCES += %D%/elf.c %D%/isa.h %D%/sites.h

if HAVE_ZYDIS
libinternal_la_SOURCES += %D%/isa_x86_64.c
libinternal_la_LIBADD += -lZydis
else
if HOST_AARCH64
libinternal_la_SOURCES += %D%/isa_aarch64.c
else
libinternal_la_SOURCES += %D%/isa_none.c
endif
endif
