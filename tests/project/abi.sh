#!/bin/bash
# Usage: abi.sh [--update]
# Compares the libraries with the dumps in tests/project/abi, or writes those. Additions pass.
# shellcheck source=tests/support/lib.sh
. "$SOURCE/tests/support/lib.sh"
dumps=$SOURCE/tests/project/abi

dump() {
    abidw --headers-dir "$SOURCE/include/bobbin" --drop-private-types --drop-undefined-syms \
        --exported-interfaces-only --suppressions "$dumps/private.abignore" --no-corpus-path \
        --no-comp-dir-path --no-show-locs --no-elf-needed --short-locs --type-id-style hash \
        "$BUILD/.libs/$1.so"
}

keeps_abi() {
    need abidiff
    [ "$(uname -m)" = x86_64 ] || skip "the dumps are of x86-64"
    dump "$1" >now.abi
    grep -q '<function-decl' now.abi || fail "the library has no debugging information"
    abidiff --no-added-syms --suppressions "$dumps/private.abignore" "$dumps/$1.abi" now.abi ||
        fail "If that is meant, and compatible, run: make update-abi"
}

test_libbobbin_keeps_its_abi() {
    keeps_abi libbobbin
}

test_libbobbin_analysis_keeps_its_abi() {
    keeps_abi libbobbin-analysis
}

if [ "${1-}" = --update ]; then
    for library in libbobbin libbobbin-analysis; do
        dump "$library" >"$dumps/$library.abi" || exit
    done
else
    run_tests
fi
