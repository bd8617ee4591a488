dist_doc_DATA += %D%/openmpi.md %D%/run.md %D%/troubleshooting.md %D%/budgets.md %D%/parameters.md \
	%D%/programming.md %D%/pinning.md %D%/kinds.md %D%/memory-changes.md %D%/embedding.md \
	%D%/architecture.md %D%/development.md %D%/formats.md %D%/cluster.md %D%/performance.md \
	%D%/message-cost.svg
