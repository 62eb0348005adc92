libreaders_la_SOURCES += src/analysis/compare.c src/analysis/compare.h \
	src/analysis/findings.c src/analysis/findings.h src/analysis/json.c \
	src/analysis/json.h src/analysis/labels.c src/analysis/labels.h src/analysis/page.c \
	src/analysis/page.h src/analysis/pass.h src/analysis/queue.c src/analysis/queue.h \
	src/analysis/rules.c src/analysis/summary.c src/analysis/summary.h \
	src/analysis/summary_json.c src/analysis/summary_page.c src/analysis/tally.c \
	src/analysis/wording.c
tools_bobbin_SOURCES += tools/diff.c tools/stats.c

