if BUILD_pin_verbs
dist_man_MANS += %D%/pinpool_verbs_mr.3 %D%/pinpool_verbs_open.3 %D%/pinpool_verbs_pd.3 \
	%D%/pinpool_verbs_fork_effect.3 %D%/pinpool_verbs_register.3 %D%/pinpool_verbs_submit.3
endif
if BUILD_pin_uring
dist_man_MANS += %D%/pinpool_uring_index.3 %D%/pinpool_uring_open.3 \
	%D%/pinpool_uring_open_slots.3 %D%/pinpool_uring_ring.3
endif
