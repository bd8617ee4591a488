dist_man_MANS += %D%/pinpool-pingpong.1
