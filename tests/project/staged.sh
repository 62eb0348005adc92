# shellcheck shell=bash
# Installs the build through DESTDIR into a temporary folder, and makes it all that a test sees.
# shellcheck source=tests/support/lib.sh
. "$SOURCE/tests/support/lib.sh"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
log=$(make -C "$BUILD" install DESTDIR="$stage" 2>&1) || fail "$log"

libdir=$(dirname "$(find "$stage" -name libbobbin.so)")
PATH=$(dirname "$(find "$stage" -name bobbin -type f -perm -u+x)"):${PATH#*:}
export PKG_CONFIG_PATH=$libdir/pkgconfig PKG_CONFIG_SYSROOT_DIR=$stage LD_LIBRARY_PATH=$libdir
