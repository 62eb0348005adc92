# A suite lists its sources, and takes TEST_CFLAGS and TEST_LIBS.
TEST_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -I$(srcdir)/tests $(CHECK_CFLAGS)
TEST_LIBS = tests/support/libsupport.la libreaders.la libcore.la $(CHECK_LIBS)

check_LTLIBRARIES += tests/support/libsupport.la
tests_support_libsupport_la_SOURCES = tests/support/main.c tests/support/test.h
tests_support_libsupport_la_CFLAGS = $(TEST_CFLAGS)

TEST_EXTENSIONS = .sh
SH_LOG_COMPILER = bash
AM_TESTS_ENVIRONMENT = export BUILD='$(abs_top_builddir)' SOURCE='$(abs_top_srcdir)';
EXTRA_DIST += tests/support/lib.sh
