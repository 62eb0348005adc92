pkginclude_HEADERS += include/bobbin/model.h
libreaders_la_SOURCES += src/model/args.c src/model/frames.c src/model/gaps.c \
	src/model/histogram.c src/model/histogram.h src/model/internal.h src/model/marks.c \
	src/model/model.c src/model/names.c src/model/names.h src/model/query.c \
	src/model/parks.c src/model/slices.c src/model/spans.c src/model/tasks.c \
	src/model/texts.c src/model/threads.c
tools_bobbin_SOURCES += tools/query.c
