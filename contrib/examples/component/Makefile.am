# Not built here: test/integration/components builds it as an outsider would.
EXTRA_DIST += %D%/prefault.c
