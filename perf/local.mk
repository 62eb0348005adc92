# An area adds its measurements with `perf_bench_SOURCES += perf/AREA.cc`, and the programs that
# they run with `BENCH_NEEDS +=`. `make bench FILTER=^codec/ REPETITIONS=9` runs some of them.
perf_bench_SOURCES += perf/bench.h perf/harness.h perf/main.cc perf/table.cc perf/child.cc \
	perf/trace_writer.h
perf_bench_LDFLAGS = -no-install
CLEANFILES += perf/bench

.PHONY: bench
if ENABLE_BENCHMARKS
bench: all
	@$(MAKE) $(AM_MAKEFLAGS) --no-print-directory perf/bench $(BENCH_NEEDS)
	@REPETITIONS='$(REPETITIONS)' perf/bench $(BENCH_FLAGS) '$(FILTER)'
else
bench:
	@echo "The benchmarks are off: install libbenchmark-dev, and configure with --enable-benchmarks" >&2
	@false
endif
