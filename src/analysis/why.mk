libreaders_la_SOURCES += src/analysis/why.c src/analysis/why.h src/analysis/why_choose.c \
	src/analysis/why_json.c src/analysis/why_page.c src/analysis/why_path.c \
	src/analysis/why_split.c src/analysis/why_wording.c
tools_bobbin_SOURCES += tools/why.c
TESTS += tests/model/why.sh
EXTRA_DIST += tests/model/why.sh
