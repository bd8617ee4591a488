dist_man_MANS += %D%/pinpool-pingpong.1
dist_doc_DATA += docs/pingpong.md
