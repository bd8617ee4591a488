libinternal_la_SOURCES += \
	%D%/account.c \
	%D%/book.c %D%/book.h \
	%D%/borrow.c \
	%D%/component.c \
	%D%/folder.c %D%/folder.h \
	%D%/format.c %D%/format.h \
	%D%/ledger.c %D%/ledger.h \
	%D%/lend.c \
	%D%/member.h \
	%D%/roster.c %D%/roster.h \
	%D%/survey.c %D%/survey.h

dist_doc_DATA += docs/grdma.md
