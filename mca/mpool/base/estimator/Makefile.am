libinternal_la_SOURCES += \
	%D%/estimator.c %D%/estimator.h \
	%D%/explain.c \
	%D%/make.c
