pkginclude_HEADERS += include/bobbin/bobbin.h include/bobbin/linkage.h include/bobbin/schema.h
