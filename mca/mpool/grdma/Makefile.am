libinternal_la_SOURCES += \
	%D%/answer.c \
	%D%/borrow.c \
	%D%/charge.c \
	%D%/folder.c %D%/folder.h \
	%D%/format.c %D%/format.h \
	%D%/grdma.c %D%/grdma.h \
	%D%/ledger.c %D%/ledger.h \
	%D%/member.c %D%/member.h \
	%D%/segment.c %D%/segment.h \
	%D%/shares.c %D%/shares.h

