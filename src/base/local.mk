pkginclude_HEADERS += include/bobbin/types.h
libcore_la_SOURCES += \
	src/base/base.h src/base/clock.h src/base/cursor.h src/base/error.c src/base/escape.c \
	src/base/escape.h src/base/map.c src/base/map.h src/base/syscall.h src/base/system.c \
	src/base/system.h src/base/units.c src/base/units.h src/base/vector.c src/base/vector.h
