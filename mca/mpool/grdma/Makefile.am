libinternal_la_SOURCES += \
	%D%/account.c \
	%D%/answer.c \
	%D%/ask.c \
	%D%/book.c %D%/book.h \
	%D%/component.c \
	%D%/folder.c %D%/folder.h \
	%D%/format.c %D%/format.h \
	%D%/ledger.c %D%/ledger.h \
	%D%/lenders.c %D%/lenders.h \
	%D%/member.h \
	%D%/pressure.c \
	%D%/roster.c %D%/roster.h \
	%D%/survey.c %D%/survey.h

dist_doc_DATA += docs/grdma.md
