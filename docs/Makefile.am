dist_doc_DATA += %D%/architecture.md %D%/performance.md %D%/security.md %D%/components.md %D%/development.md %D%/parameters.md %D%/formats.md %D%/kinds.md %D%/embedding.md %D%/languages.md
