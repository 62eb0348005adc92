perf_bench_SOURCES += perf/record.cc perf/burst.h
BENCH_NEEDS += perf/hooks perf/load
EXTRA_PROGRAMS += perf/hooks perf/load
CLEANFILES += perf/hooks perf/load
EXTRA_DIST += perf/peers/install perf/peers/run perf/peers/lttng.cc perf/peers/lttng_events.h \
	perf/peers/tracy.cc

perf_hooks_SOURCES = perf/hooks.cc
perf_hooks_LDADD = libbobbin.la
perf_hooks_LDFLAGS = -no-install

perf_load_SOURCES = perf/load.c
perf_load_LDADD = libbobbin.la
perf_load_LDFLAGS = -no-install
