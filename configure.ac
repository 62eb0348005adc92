AC_INIT([Bobbin], [0.1.0], [], [bobbin])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])
AC_CONFIG_HEADERS([config.h])
AC_PROG_CC
AC_PROG_CXX
AM_PROG_AS
AM_PROG_AR
LT_INIT([pic-only])
PKG_INSTALLDIR

PKG_CHECK_MODULES([CORE], [liburcu-bp liburcu-cds libzstd libxxhash])
PKG_CHECK_MODULES([ANALYSIS], [zlib yajl libdw libelf libzstd libxxhash])
PKG_CHECK_MODULES([JEMALLOC], [jemalloc])
PKG_CHECK_MODULES([CHECK], [check])
PKG_CHECK_MODULES([BENCHMARK], [benchmark])
PKG_CHECK_MODULES([UV], [libuv])
PKG_CHECK_MODULES([GLIB], [glib-2.0])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
