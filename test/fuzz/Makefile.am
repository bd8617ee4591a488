# Each sub-folder has a program called fuzz and a corpus. In `make check` the program replays its
# corpus; test/fuzz/run links it with libFuzzer instead.
FUZZ_MAIN = %D%/libreplay.la
FUZZ_LIBS = $(FUZZ_MAIN) contrib/tools/common/libinspect.la libinternal.la
check_LTLIBRARIES += %D%/libreplay.la
%C%_libreplay_la_SOURCES = %D%/fuzz.h %D%/replay.c
EXTRA_DIST += %D%/run
