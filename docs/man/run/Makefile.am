if BUILD_pin_verbs
dist_man_MANS += %D%/pinpool-run.1
endif
