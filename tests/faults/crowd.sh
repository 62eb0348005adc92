#!/usr/bin/env bash
# 64 threads, handlers that record, forced migration and tiny rings, for each writer and clock.
# shellcheck source=tests/faults/common.sh
. "$SOURCE/tests/faults/common.sh"

# crowded WRITER SETTING...
crowded() {
    local writer=$1 events=${CROWD_EVENTS:-10000}
    shift
    exits 0 env BOBBIN_RING_SIZE=8K "$@" crowd 64 "$events"
    holds out "^($writer) "
    exits 0 env BOBBIN_RING_SIZE=32K BOBBIN_ON_FULL=wait "$@" crowd 64 "$events"
    holds out "^($writer) 0 lost"
}

# A record goes to a lane if signals restart its sequence too often.
test_rseq_accounts_for_every_event() {
    [ "$(uname -m)" = x86_64 ] || skip "rseq is used on x86-64 alone"
    crowded 'rseq|mixed' BOBBIN_CLOCK=tsc
}

test_lanes_account_for_every_event() {
    crowded lanes BOBBIN_CLOCK=tsc GLIBC_TUNABLES=glibc.pthread.rseq=0
}

test_the_monotonic_clock_accounts_for_every_event() {
    crowded lanes BOBBIN_CLOCK=monotonic
}

test_several_flushers_account_for_every_event() {
    exits 0 env BOBBIN_FLUSHERS=3 BOBBIN_ON_FULL=wait crowd 64 "${CROWD_EVENTS:-10000}"
    holds out " 0 lost"
}

test_kills_at_random_moments_lose_tear_and_repeat_nothing() {
    kills "${KILLS:-25}" "${SEED:-1}" >out || fail "$(cat log)"
    cat out >&3
    no_arenas
}

run_tests 3>&1
