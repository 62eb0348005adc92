libcore_la_SOURCES += \
	src/arena/arena.c src/arena/arena.h src/arena/commit.c src/arena/commit.h \
	src/arena/dictionary.c src/arena/dictionary.h src/arena/geometry.c src/arena/geometry.h \
	src/arena/layout.h src/arena/pack.c src/arena/record.h src/arena/schemas.c \
	src/arena/signals.c src/arena/signals.h src/arena/threads.c src/arena/threads.h \
	src/arena/unpack.c

if ENABLE_TESTS
check_PROGRAMS += tests/arena/suite
TESTS += tests/arena/suite
tests_arena_suite_SOURCES = \
	tests/arena/test_arena.c
tests_arena_suite_CFLAGS = $(TEST_CFLAGS)
tests_arena_suite_LDADD = $(TEST_LIBS)
endif
