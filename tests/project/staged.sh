# shellcheck shell=bash
# Installs the build through DESTDIR into a temporary folder, and makes it all that a test sees.
# shellcheck source=tests/support/lib.sh
. "$SOURCE/tests/support/lib.sh"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
log=$(make -C "$BUILD" install DESTDIR="$stage" 2>&1) || fail "$log"

libdir=$(dirname "$(find "$stage" -name libbobbin.so)")
PATH=$(dirname "$(find "$stage" -name bobbin -type f -perm -u+x)"):${PATH#*:}
sed -i "s|^\([a-z_]*\)=/|\1=$stage/|" "$libdir"/pkgconfig/*.pc
export PKG_CONFIG_PATH=$libdir/pkgconfig LD_LIBRARY_PATH=$libdir
