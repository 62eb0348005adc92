pkginclude_HEADERS += include/bobbin/model.h
libreaders_la_SOURCES += src/model/histogram.c src/model/histogram.h
