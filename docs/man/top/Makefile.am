if HAVE_JANSSON
dist_man_MANS += %D%/pinpool-top.1
endif
