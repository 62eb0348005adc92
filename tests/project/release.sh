#!/bin/bash
# An install from a tarball or from a clone works once its source is gone. `make check-release`.
# shellcheck source=tests/support/lib.sh
. "$SOURCE/tests/support/lib.sh"

# install_and_use FOLDER [CONFIGURE ARGUMENT]...
install_and_use() {
    local prefix=$PWD/prefix
    (cd "$1" && ./configure --prefix="$prefix" --disable-tests --disable-benchmarks \
        --disable-examples CFLAGS=-O0 "${@:2}" && make -j "$(nproc)" install) >log 2>&1 ||
        fail "$(tail -n 30 log)"
    cp "$1"/examples/{pool.c,example.h} .
    rm -rf "$1"

    PATH=$prefix/bin:${PATH#*:}
    PKG_CONFIG_PATH=$(dirname "$(find "$prefix" -name bobbin.pc)")
    export PKG_CONFIG_PATH
    # shellcheck disable=SC2046 # pkg-config's words are meant to be split
    cc pool.c -o pool $(pkg-config --cflags --libs bobbin) -pthread \
        -Wl,-rpath,"$(pkg-config --variable=libdir bobbin)"
    exits 0 bobbin record --on-full wait -- ./pool
    bobbin stats --json trace.bobbin >stats.json
    holds out " $(jq .polls.count stats.json) polls"
    bobbin report trace.bobbin -o report.html
    holds report.html '</html>'

    bobbin record -o sleep.bobbin -- sleep 0.01
    bobbin stats --json sleep.bobbin | jq -e '.types.park >= 1'
    [ -s "$prefix/share/man/man1/bobbin-record.1" ] || fail "there is no man page"
}

test_an_install_from_the_tarball_records_and_reports() {
    tar -xf "$TARBALL"
    install_and_use bobbin-* --libdir="$PWD/prefix/lib/elsewhere" --disable-adapters --without-jemalloc
}

test_an_install_from_a_clone_records_and_reports() {
    [ -e "$SOURCE/.git" ] || skip "this is not a git checkout"
    git clone -q "file://$SOURCE" clone
    autoreconf -i clone >log 2>&1 || fail "$(cat log)"
    install_and_use clone
}

test_the_tarball_holds_every_file_in_git() {
    [ -e "$SOURCE/.git" ] || skip "this is not a git checkout"
    tar -tf "$TARBALL" | cut -d / -f 2- | sort >packed
    equal "$(git -C "$SOURCE" ls-files | grep -vE '^\.(ci/|git)' | sort | comm -23 - packed)" ""
}

test_configure_names_every_missing_package_at_once() {
    tar -xf "$TARBALL"
    mkdir empty
    PKG_CONFIG_LIBDIR=$PWD/empty exits 1 bobbin-*/configure --enable-tests
    holds err 'apt-get install liburcu-dev libzstd-dev .* check$'
}

run_tests
