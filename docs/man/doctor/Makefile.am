if HAVE_JANSSON
dist_man_MANS += %D%/pinpool-doctor.1
endif
