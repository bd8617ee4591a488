dist_man_MANS += \
	%D%/pinpool.7 \
	%D%/pinpool_alloc.3 \
	%D%/pinpool_cancel.3 \
	%D%/pinpool_channel_close.3 \
	%D%/pinpool_channel_open.3 \
	%D%/pinpool_close.3 \
	%D%/pinpool_close_force.3 \
	%D%/pinpool_collect.3 \
	%D%/pinpool_deregister.3 \
	%D%/pinpool_deregister_handle.3 \
	%D%/pinpool_evict.3 \
	%D%/pinpool_find.3 \
	%D%/pinpool_flush.3 \
	%D%/pinpool_flush_kind.3 \
	%D%/pinpool_free.3 \
	%D%/pinpool_get_info.3 \
	%D%/pinpool_get_monitor.3 \
	%D%/pinpool_get_share.3 \
	%D%/pinpool_get_stats.3 \
	%D%/pinpool_last_device_error.3 \
	%D%/pinpool_last_error.3 \
	%D%/pinpool_make_room.3 \
	%D%/pinpool_mirror_blocks.3 \
	%D%/pinpool_notify_release.3 \
	%D%/pinpool_open.3 \
	%D%/pinpool_param_at.3 \
	%D%/pinpool_progress.3 \
	%D%/pinpool_realloc.3 \
	%D%/pinpool_reclaim.3 \
	%D%/pinpool_reg_base.3 \
	%D%/pinpool_reg_handle.3 \
	%D%/pinpool_reg_length.3 \
	%D%/pinpool_register.3 \
	%D%/pinpool_register_dmabuf.3 \
	%D%/pinpool_set_log_handler.3 \
	%D%/pinpool_stream_close.3 \
	%D%/pinpool_stream_done.3 \
	%D%/pinpool_stream_next.3 \
	%D%/pinpool_stream_open.3 \
	%D%/pinpool_submit.3 \
	%D%/pinpool_version.3
if BUILD_pin_verbs
dist_man_MANS += %D%/pinpool_verbs_register_dmabuf.3
endif
