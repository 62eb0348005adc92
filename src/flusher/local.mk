libcore_la_SOURCES += \
	src/flusher/checkpoint.c src/flusher/crew.c src/flusher/crew.h src/flusher/daemon.c \
	src/flusher/daemon.h src/flusher/drain.c src/flusher/drain.h src/flusher/embedded.c \
	src/flusher/embedded.h src/flusher/files.c src/flusher/flusher.c src/flusher/flusher.h \
	src/flusher/folder.c src/flusher/folder.h src/flusher/ledger.c src/flusher/notes.c \
	src/flusher/notes.h src/flusher/pass.c src/flusher/recover.c src/flusher/recover.h \
	src/flusher/remote.c src/flusher/remote.h src/flusher/roster.c src/flusher/roster.h \
	src/flusher/scribe.c src/flusher/scribe.h src/flusher/settings.c src/flusher/settings.h \
	src/flusher/sink.c src/flusher/sink.h src/flusher/snapshot.c src/flusher/snapshot.h \
	src/flusher/state.h src/flusher/store.c src/flusher/store.h src/flusher/threads.c \
	src/flusher/threads.h src/flusher/timeline.c src/flusher/timeline.h \
	src/flusher/tracked.h src/flusher/tracker.c src/flusher/tracker.h src/flusher/trigger.c \
	src/flusher/trigger.h
tools_bobbin_SOURCES += tools/recover.c tools/snapshot.c

if ENABLE_TESTS
check_PROGRAMS += tests/flusher/suite
TESTS += tests/flusher/suite
tests_flusher_suite_SOURCES = \
	tests/flusher/test_settings.c tests/flusher/test_timeline.c
tests_flusher_suite_CFLAGS = $(TEST_CFLAGS)
tests_flusher_suite_LDADD = $(TEST_LIBS)
endif
