libcore_la_SOURCES += src/flusher/kernel.c src/flusher/kernel.h src/flusher/kernel_internal.h \
	src/flusher/kernel_open.c

check_PROGRAMS += tests/kernel/suite
TESTS += tests/kernel/suite
tests_kernel_suite_SOURCES = tests/kernel/kernel.c tests/kernel/modules.c
tests_kernel_suite_CFLAGS = $(TEST_CFLAGS)
tests_kernel_suite_LDADD = $(TEST_LIBS)
