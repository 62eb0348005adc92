pkginclude_HEADERS += include/bobbin/codec.h include/bobbin/kinds.h
# Installed beside the others, but with no man page.
innerincludedir = $(pkgincludedir)
innerinclude_HEADERS = include/bobbin/codec_row.h
libcore_la_SOURCES += src/codec/adders.c src/codec/adders.h src/codec/ahead.c src/codec/ahead.h \
	src/codec/batches.c src/codec/block.c src/codec/block.h \
	src/codec/catalog.c src/codec/catalog.h src/codec/checksum_avx2.c \
	src/codec/chunks.h src/codec/collect.c \
	src/codec/decoder.c src/codec/decoder.h src/codec/definitions.c src/codec/definitions.h \
	src/codec/encode.c src/codec/encoder.c src/codec/encoder.h src/codec/format.c \
	src/codec/format.h src/codec/index.c src/codec/inspect.c src/codec/inspect.h \
	src/codec/kernels.c src/codec/kernels.h src/codec/kernels_avx2.c src/codec/kinds.c \
	src/codec/kinds.h src/codec/load.c src/codec/merge.c src/codec/pack.c src/codec/pack.h \
	src/codec/pages.h src/codec/destination.c src/codec/destination.h src/codec/pool.c src/codec/pool.h src/codec/region.c src/codec/region.h src/codec/schema.c \
	src/codec/schema.h src/codec/source.c src/codec/source.h src/codec/stage.c \
	src/codec/stage.h src/codec/tables.c src/codec/tables.h src/codec/unpack.c \
	src/codec/unpack.h
tools_bobbin_SOURCES += tools/dump.c tools/dump_line.c tools/dump_line.h tools/verify.c

check_PROGRAMS += tests/codec/suite tests/codec/write_golden
TESTS += tests/codec/suite tests/codec/commands.sh
EXTRA_DIST += tests/codec/commands.sh tests/codec/golden
tests_codec_write_golden_LDADD = libcore.la
tests_codec_suite_SOURCES = tests/codec/ahead.c \
	tests/codec/damage.c tests/codec/encoding.c tests/codec/files.c \
	tests/codec/forged.c tests/codec/kernels.c tests/codec/random_trace.c \
	tests/codec/random_trace.h tests/codec/round_trip.c tests/codec/rows.c \
	tests/codec/ticks.c tests/codec/ticks.h
tests_codec_suite_CFLAGS = $(TEST_CFLAGS)
tests_codec_suite_LDADD = $(TEST_LIBS)

perf_bench_SOURCES += perf/codec.cc
FUZZ_TARGETS += decoder
EXTRA_DIST += tests/fuzz/decoder.c tests/fuzz/decoder.seeds
