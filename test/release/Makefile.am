EXTRA_DIST += %D%/run %D%/enter-root %D%/installed %D%/in-fresh-root %D%/system-wide %D%/on-rhel8
