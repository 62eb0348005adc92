libreaders_la_SOURCES += src/analysis/compare.c src/analysis/compare.h \
	src/analysis/findings.c src/analysis/findings.h src/analysis/json.c \
	src/analysis/json.h src/analysis/labels.c src/analysis/labels.h src/analysis/page.c \
	src/analysis/page.h src/analysis/pass.h src/analysis/queue.c src/analysis/queue.h \
	src/analysis/rules.c src/analysis/summary.c src/analysis/summary.h \
	src/analysis/summary_json.c src/analysis/summary_page.c src/analysis/tally.c \
	src/analysis/wording.c
tools_bobbin_SOURCES += tools/diff.c tools/stats.c

if ENABLE_EXAMPLES
noinst_PROGRAMS += examples/planted
else
check_PROGRAMS += examples/planted
endif
examples_planted_SOURCES = examples/planted.c examples/planted_pool.c examples/planted_pool.h
examples_planted_CFLAGS = $(EXAMPLE_CFLAGS)
examples_planted_LDADD = libbobbin.la
examples_planted_LDFLAGS = -no-install

check_PROGRAMS += tests/analysis/suite
TESTS += tests/analysis/suite tests/analysis/commands.sh tests/analysis/planted.sh
EXTRA_DIST += tests/analysis/commands.sh tests/analysis/planted.sh
TESTS += tests/analysis/programs.sh
EXTRA_DIST += tests/analysis/programs.sh tests/analysis/glib_lock.c tests/analysis/rust_lock.rs \
	tests/analysis/waiters.cc
tests_analysis_suite_SOURCES = tests/analysis/findings.c tests/analysis/output.c \
	tests/analysis/reference.c tests/analysis/script.c tests/analysis/script.h
tests_analysis_suite_CFLAGS = $(TEST_CFLAGS)
tests_analysis_suite_LDADD = $(TEST_LIBS)

perf_bench_SOURCES += perf/analysis.cc
