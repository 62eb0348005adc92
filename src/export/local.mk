pkginclude_HEADERS += include/bobbin/export.h
libreaders_la_SOURCES += \
	src/export/calls.c src/export/calls.h src/export/chrome.c src/export/csv.c \
	src/export/details.c src/export/details.h src/export/draw.c src/export/draw.h \
	src/export/draw_marks.c src/export/draw_slices.c src/export/export.c src/export/firefox.c \
	src/export/format.h src/export/job.c src/export/job.h src/export/native.c \
	src/export/output.c src/export/output.h src/export/painter.h src/export/pen.c src/export/pen.h \
	src/export/perfetto.c src/export/proto.h src/export/sheets.c src/export/sheets.h \
	src/export/speedscope.c src/export/spool.c src/export/spool.h \
	src/export/timeline.c src/export/timeline.h src/export/tracks.c src/export/tracks.h
tools_bobbin_SOURCES += tools/convert.c
perf_bench_SOURCES += perf/export.cc

check_PROGRAMS += tests/export/compose tests/export/suite
tests_export_compose_LDADD = libcore.la
tests_export_suite_SOURCES = tests/export/parts.c
tests_export_suite_CFLAGS = $(TEST_CFLAGS)
tests_export_suite_LDADD = $(TEST_LIBS)
TESTS += tests/export/suite tests/export/convert.sh
EXTRA_DIST += tests/export/convert.sh tests/export/everything.txt tests/export/lib.sh

include tests/viewers/local.mk
