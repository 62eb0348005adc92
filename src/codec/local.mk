pkginclude_HEADERS += include/bobbin/codec.h include/bobbin/kinds.h
libcore_la_SOURCES += src/codec/chunks.h src/codec/kinds.c src/codec/kinds.h
