include_HEADERS += %D%/pinpool.h %D%/pinpool.hpp
pkginclude_HEADERS += %D%/pinpool/component.h %D%/pinpool/component_kind.h %D%/pinpool/component_monitor.h \
	%D%/pinpool/component_mpool.h
