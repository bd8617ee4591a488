if HAVE_JANSSON
dist_man_MANS += %D%/pinpool-info.1
endif
