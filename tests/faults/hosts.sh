#!/usr/bin/env bash
# Programs and machines that are hard to live in.
# shellcheck source=tests/faults/common.sh
. "$SOURCE/tests/faults/common.sh"

accounted() {
    bobbin stats --json trace.bobbin | jq -c '[.lost > 0, .types.wake + .lost]'
}

test_a_normal_exit_stops_the_recording() {
    exits 0 subject forgets_to_stop
    whole trace.bobbin 1000
}

test_exit_from_a_handler_that_interrupted_malloc_does_not_hang() {
    [ -z "${SANITIZED:-}" ] || skip "the sanitizer's own exit allocates"
    for _ in {1..8}; do
        exits 0 timeout 60 subject exits_inside_malloc
        whole trace.bobbin 1000
    done
}

test_the_process_ends_after_main_calls_pthread_exit() {
    exits 0 timeout 60 subject main_exits_first
    equal "$(cat out)" goodbye
    whole trace.bobbin 2000
}

test_a_forked_child_is_recorded_up_to_its_exec() {
    exits 0 subject forks_and_execs
    whole trace.bobbin 2000
}

test_a_daemon_runs_on_after_the_process_that_recorded_it() {
    # A leak checker in a forked child cannot see what its parent's other threads held.
    ASAN_OPTIONS=detect_leaks=0 subject becomes_daemon >log
    touch go
    await grep -q 'stop 0' log
    whole trace.bobbin 1000
}

test_record_warns_of_a_daemon_or_waits_for_it() {
    bobbin record --no-shim --wait-all -- subject becomes_daemon >log 2>&1 &
    await test -e ready
    touch go
    wait $!
    whole trace.bobbin 2000
    rm go ready "done"
    exits 0 bobbin record --no-shim -- sh -c 'subject becomes_daemon >log; until [ -e ready ]; do sleep 0.01; done'
    holds err 'still running.*--wait-all'
    touch go
    await test -e "done"
}

test_a_plugin_may_load_the_library_record_and_be_unloaded() {
    exits 0 host "$BUILD/tests/faults/.libs/plugin.so"
    whole trace.bobbin 1
    bobbin dump trace.bobbin >out
    holds out 'from_plugin +name="a literal"'
}

test_a_clock_that_steps_back_loses_nothing() {
    for clock in auto monotonic; do
        exits 0 env BOBBIN_CLOCK=$clock timeout 60 subject clock_steps_back
        whole trace.bobbin 2000
    done
}

test_threads_that_reuse_a_tid_stay_apart() {
    unshare -rpfm --mount-proc true 2>/dev/null || skip "no pid namespaces"
    unshare -rpfm --mount-proc subject reuses_a_tid >out || exit
    equal "$(bobbin dump --json trace.bobbin | jq -r 'select(.tid == 501) | .type' | xargs)" \
        "thread_name wake thread_exit thread_name wake thread_exit thread_name wake thread_exit"
}

test_a_full_disk_is_a_counted_gap() {
    unshare -rm true 2>/dev/null || skip "no mount namespaces"
    mkdir disk
    # shellcheck disable=SC2016
    BOBBIN_OUTPUT=disk/trace.bobbin unshare -rm bash -ec 'mount -t tmpfs -o size=12M none disk
        head -c 11800K /dev/zero >disk/ballast
        BOBBIN_ON_FULL=wait subject floods_then_pauses >log &
        until [ -e ready ]; do sleep 0.01; done
        rm disk/ballast; touch go; wait $!; cp disk/trace.bobbin .'
    holds log 'flush -28'
    holds log 'stop 0.*No space left'
    equal "$(accounted)" '[true,1000000]'
}

test_a_full_dev_shm_costs_only_recovery() {
    unshare -rm true 2>/dev/null || skip "no mount namespaces"
    exits 0 unshare -rm sh -ec 'mount -t tmpfs -o size=1M none /dev/shm; subject ends_well
        bobbin record -o recorded.bobbin -- subject ends_well'
    holds out 'stop 0, lost 0, recoverable 0'
    holds err 'not recoverable'
    whole trace.bobbin 1000
    whole recorded.bobbin 1000
}

test_a_limit_on_file_size_stops_neither_record_nor_its_program() {
    (
        ulimit -f 100
        exits 0 bobbin record -- subject ends_well
        whole trace.bobbin 1000
        touch go
        exits 0 bobbin record -- subject floods_then_pauses
    )
    holds err 'File too large'
    holds err 'events were lost'
}

test_a_stalled_disk_holds_up_no_hook() {
    touch stalled
    LD_PRELOAD=$BUILD/tests/faults/.libs/stall.so ASAN_OPTIONS=verify_asan_link_order=0 \
        BOBBIN_KEEP=64M BOBBIN_ON_FULL=wait subject floods_then_pauses >log &
    await test -e ready
    rm stalled
    touch go
    wait $!
    holds log 'stop 0'
    equal "$(accounted)" '[true,1000000]'
}

test_a_hook_completes_under_single_stepping() {
    need gdb
    [ -z "${SANITIZED:-}" ] || skip "a sanitized hook has too many instructions"
    gdb -q -batch -ex run true 2>&1 | grep -q 'exited normally' || skip "gdb cannot trace here"
    DEBUGINFOD_URLS='' timeout 100 gdb -q -batch -ex 'break step_from_here' -ex run -ex 'stepi 3000' \
        --args "$BUILD/tests/faults/subject" is_stepped >log 2>&1 || true
    holds log 'exited normally'
    exits 0 bobbin recover trace.bobbin
    whole trace.bobbin 1001
}

test_valgrind_finds_nothing() {
    need valgrind
    [ -z "${SANITIZED:-}" ] || skip "valgrind cannot run a sanitized program"
    exits 0 valgrind -q --error-exitcode=9 subject forks_and_execs
    whole trace.bobbin 2000
    equal "$(jq -r .writer out)" lanes
}

run_tests
