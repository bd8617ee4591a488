DOCTOR_LIBS = %D%/libdoctor.la $(TOOL_LIBS)

if HAVE_JANSSON
# All but main(), so that the fuzzers can use it too.
noinst_LTLIBRARIES += %D%/libdoctor.la
%C%_libdoctor_la_SOURCES = \
	%D%/account.c %D%/account.h \
	%D%/ceilings.c %D%/ceilings.h %D%/modules.c %D%/neighbours.c \
	%D%/config.c %D%/config.h \
	%D%/counters.c %D%/counters.h \
	%D%/devices.c %D%/devices.h %D%/trial.c \
	%D%/diagnose.c %D%/diagnose.h %D%/report_json.c %D%/report_text.c \
	%D%/exam.c %D%/exam.h \
	%D%/limits_conf.c %D%/limits_conf.h \
	%D%/limits_line.c %D%/limits_line.h \
	%D%/memlock.c %D%/origin.c %D%/origin.h %D%/origin_batch.c %D%/origin_container.c \
	%D%/origin_daemon.c %D%/origin_login.c %D%/origin_systemd.c \
	%D%/openmpi.c %D%/openmpi.h \
	%D%/processes.c %D%/processes.h \
	%D%/record.c %D%/record.h \
	%D%/startup.c %D%/startup.h \
	%D%/units.c %D%/units.h
%C%_libdoctor_la_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)

bin_PROGRAMS += %D%/pinpool-doctor
%C%_pinpool_doctor_SOURCES = %D%/main.c
%C%_pinpool_doctor_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
%C%_pinpool_doctor_LDADD = $(DOCTOR_LIBS)
endif
