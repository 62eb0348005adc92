libreaders_la_SOURCES += src/analysis/json.c src/analysis/json.h src/analysis/page.c \
	src/analysis/page.h
