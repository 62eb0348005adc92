libcore_la_SOURCES += \
	src/arena/arena.c src/arena/arena.h src/arena/commit.c src/arena/commit.h \
	src/arena/dictionary.c src/arena/dictionary.h src/arena/geometry.c src/arena/geometry.h \
	src/arena/layout.h src/arena/pack.c src/arena/record.h src/arena/schemas.c \
	src/arena/signals.c src/arena/signals.h src/arena/threads.c src/arena/threads.h \
	src/arena/unpack.c
