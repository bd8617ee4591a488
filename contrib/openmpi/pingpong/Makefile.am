if HAVE_OPENMPI
noinst_PROGRAMS += %D%/mpi-pingpong
%C%_mpi_pingpong_SOURCES = %D%/pingpong.h %D%/counters.c %D%/main.c %D%/patterns.c
%C%_mpi_pingpong_CPPFLAGS = $(AM_CPPFLAGS) $(OPENMPI_CFLAGS)
%C%_mpi_pingpong_LDFLAGS = -no-install
%C%_mpi_pingpong_LDADD = $(OPENMPI_LIBS)
endif
