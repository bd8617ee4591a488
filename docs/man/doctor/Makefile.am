if HAVE_JANSSON
dist_man_MANS += %D%/pinpool-doctor.1
endif
dist_doc_DATA += docs/budgets.md docs/troubleshooting.md
