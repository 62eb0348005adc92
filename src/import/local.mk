pkginclude_HEADERS += include/bobbin/import.h
libreaders_la_SOURCES += \
	src/import/import.c src/import/import.h src/import/importer.c src/import/importer.h \
	src/import/input.c src/import/input.h src/import/store.c src/import/store.h \
	src/import/sorter.c src/import/sorter.h src/import/tape.c src/import/tape.h \
	src/import/json.c src/import/json.h src/import/decimal.c src/import/decimal.h \
	src/import/chrome.c src/import/chrome.h src/import/chrome_events.c \
	src/import/chrome_object.c src/import/chrome_phases.c src/import/chrome_samples.c \
	src/import/chrome_system.c src/import/chrome_threads.c \
	src/import/dial9.h src/import/dial9_events.c src/import/dial9_frames.c src/import/dial9_types.c

check_PROGRAMS += tests/import/suite
TESTS += tests/import/suite tests/import/command.sh tests/format/agree.sh
EXTRA_DIST += tests/import/command.sh tests/format/agree.sh tests/format/compare.py \
	tests/format/decode.py
tests_import_suite_SOURCES = tests/import/describe.c tests/import/describe.h \
	tests/import/chrome.c tests/import/dial9.c tests/import/json.c tests/import/sorter.c
tests_import_suite_CFLAGS = $(TEST_CFLAGS)
tests_import_suite_LDADD = $(TEST_LIBS)

FUZZ_TARGETS += json dial9
EXTRA_DIST += tests/import/sample.json tests/fuzz/import.h \
	tests/fuzz/json.c tests/fuzz/json.dict tests/fuzz/json.seeds \
	tests/fuzz/dial9.c tests/fuzz/dial9.dict tests/fuzz/dial9.seeds

perf_bench_SOURCES += perf/import.cc
