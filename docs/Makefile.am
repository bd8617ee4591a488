dist_doc_DATA += %D%/components.md %D%/development.md %D%/parameters.md
