#!/usr/bin/env bash
# `bobbin record` as a go-between: input, output, signals, status and bad input.
# shellcheck source=tests/faults/common.sh
. "$SOURCE/tests/faults/common.sh"

test_input_output_and_status_pass_through() {
    exits 7 bobbin record -q -- sh -c 'cat; echo problem >&2; exit 7' <<<hello
    equal "$(cat out) $(cat err)" "hello problem"
}

test_the_program_starts_with_the_same_signals_and_descriptors() {
    local look=(sh -c 'grep -E "^(Sig(Blk|Ign)|Threads)" /proc/self/status; ls /proc/self/fd')
    equal "$(trap '' USR1 && bobbin record -q -- "${look[@]}")" "$(trap '' USR1 && "${look[@]}")"
}

test_a_signal_to_record_reaches_the_program() {
    bobbin record -q -- sh -c 'trap "exit 5" TERM; touch ready; while :; do sleep 0.01; done' &
    await test -e ready
    kill -TERM $!
    exits 5 wait $!
    exits 0 bobbin verify trace.bobbin
}

test_a_missing_program_is_named_and_the_earlier_trace_stays() {
    echo earlier >trace.bobbin
    exits 127 bobbin record -- no-such-program
    equal "$(cat err)" "bobbin: cannot run no-such-program: no such program"
    exits 126 bobbin record -- ./trace.bobbin
    equal "$(cat trace.bobbin)" earlier
    exits 0 bobbin record -- true
    equal "$(cat err)" ""
    equal "$(cat trace.bobbin.old)" earlier
}

test_bad_settings_and_outputs_stop_the_program_from_running() {
    exits 2 bobbin record --ring-size lots -- touch ran
    holds err "--ring-size is 'lots', but must be a size"
    exits 2 env BOBBIN_ON_FULL=panic bobbin record -- touch ran
    holds err "BOBBIN_ON_FULL is 'panic'"
    exits 2 bobbin record --trigger-poll 50ms -- touch ran
    holds err "needs --keep"
    exits 1 bobbin record -o nowhere/trace.bobbin -- touch ran
    equal "$(cat err)" "bobbin: cannot write to nowhere/trace.bobbin: No such file or directory"
    [ ! -e ran ] && no_arenas
}

test_rseq_and_lanes_meet_in_one_recording() {
    [ "$(uname -m)" = x86_64 ] || skip "rseq is used on x86-64 alone"
    exits 0 bobbin record --no-shim --clock tsc -- sh -c \
        'subject ends_well; GLIBC_TUNABLES=glibc.pthread.rseq=0 subject ends_well'
    whole trace.bobbin 2000
    equal "$(jq -r .writer out)" mixed
}

run_tests
