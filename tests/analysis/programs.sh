#!/bin/bash
# Records unmodified programs in other languages, and reads what is said of their waits.
# shellcheck source=tests/support/lib.sh
. "$SOURCE/tests/support/lib.sh"

record() {
    [ -z "${SANITIZED:-}${EMULATED:-}" ] || skip "the shim needs a plain, native build"
    bobbin record -o t.bobbin -- ./program
    bobbin stats --json --threshold lock_contention=1ns t.bobbin >stats.json
}

# The reasons of the futex waits that have such a frame.
reasons() {
    jq -r --arg frame "$1" '[.waits[] | select(.name == "futex_wait" and any(.stack[]; test($frame)))
        | .reason] | unique | join(" ")' stats.json
}

contended() {
    jq -e 'any(.findings[]; .kind == "lock_contention" and .call == "futex_wait")' stats.json
}

test_a_glib_mutex_is_contended_and_its_condition_is_not() {
    need cc
    pkg-config --exists glib-2.0 || skip "GLib is not installed"
    [ "$(uname -m)" = x86_64 ] || skip "a stripped GLib's lock is known only on x86-64"
    # shellcheck disable=SC2046
    cc -g "$SOURCE/tests/analysis/glib_lock.c" -o program $(pkg-config --cflags --libs glib-2.0)
    record
    equal "$(reasons '^g_mutex_lock')" blocked
    equal "$(reasons '^g_cond_wait')" idle
    contended
}

test_a_rust_mutex_is_contended_and_its_condition_is_not() {
    need rustc
    rustc -g "$SOURCE/tests/analysis/rust_lock.rs" -o program
    record
    equal "$(reasons lock_contended)" blocked
    equal "$(reasons Condvar)" idle
    contended
}

run_tests
