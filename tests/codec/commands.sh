#!/bin/bash
# bobbin dump and bobbin verify, on the golden traces.
# shellcheck source=tests/support/lib.sh
. "$SOURCE/tests/support/lib.sh"

golden=$SOURCE/tests/codec/golden

# overwrite FILE OFFSET
overwrite() {
    printf 'XX' | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

test_golden_traces_read_as_they_always_have() {
    local name
    for name in values packings parts; do
        exits 0 bobbin dump --json "$golden/$name.bobbin"
        diff "$golden/$name.jsonl" out
        equal "$(cat err)" ""
        exits 0 bobbin verify "$golden/$name.bobbin"
    done
}

test_todays_encoder_writes_the_golden_events() {
    local trace
    "$BUILD/tests/codec/write_golden"
    for trace in *.bobbin; do
        bobbin dump --json "$trace" | diff "$golden/${trace%.bobbin}.jsonl" -
    done
}

test_json_lines_have_the_promised_keys() {
    equal "$(bobbin dump --json "$golden/parts.bobbin" | jq -c 'select(.ts == 105)')" \
        '{"ts":105,"pid":100,"tid":101,"type":"poll_end","fields":{"outcome":1}}'
    equal "$(bobbin dump --json "$golden/values.bobbin" | jq -sc '.[0] | [.pid, .tid, .fields]')" \
        '[0,0,{"u64":0}]'
}

test_text_has_words_for_numbers_and_no_control_bytes() {
    exits 0 bobbin dump "$golden/parts.bobbin"
    holds out '^0\.000000010 +100/101 +poll_start +task=1 queue_depth=unknown \(checkpoint\)$'
    holds out 'poll_end +outcome=yielded$'
    exits 0 bobbin dump "$golden/values.bobbin"
    holds out '^-0\.000001500 '
    holds out 'stack=\[0x401020,0xffffffffffffffff,0x401000\]'
    equal "$(tr -dc '\000-\011\013-\037' <out | wc -c)" 0
}

test_verify_says_where_the_damage_is_and_dump_salvages_the_rest() {
    cat "$golden/packings.bobbin" "$golden/values.bobbin" >t.bobbin
    exits 0 bobbin verify t.bobbin
    holds out 'ok: 105 events, 2 chunks'
    overwrite t.bobbin 300
    exits 1 bobbin verify t.bobbin
    holds out 't.bobbin: the block at byte [0-9]+ is damaged'
    exits 1 bobbin verify --json t.bobbin
    equal "$(jq -c '[.ok, .damaged, .finished, .events, .unreadable_events]' out)" \
        '[false,true,true,5,100]'
    exits 0 bobbin dump --json t.bobbin
    diff "$golden/values.jsonl" out
    holds err 'warning: .*100 events could not be read'
}

test_a_trace_with_nothing_left_to_read_fails() {
    cat "$golden/packings.bobbin" >t.bobbin
    overwrite t.bobbin 300
    exits 1 bobbin dump t.bobbin
    holds err 'no event can be read'
    exits 1 bobbin verify t.bobbin
    holds out 'damaged: 0 intact events'
}

test_an_unfinished_trace_names_recover() {
    head -c -1 "$golden/packings.bobbin" >t.bobbin
    exits 0 bobbin dump --json t.bobbin
    diff "$golden/packings.jsonl" out
    holds err "unfinished.*bobbin recover t.bobbin"
    exits 1 bobbin verify t.bobbin
    holds out 't.bobbin: unfinished: 100 events'
}

test_what_is_not_a_trace_gets_one_message() {
    local command path
    seq 100 >numbers
    mkdir empty
    for command in dump verify 'dump --follow'; do
        for path in numbers missing empty; do
            # A follower waits for the other two to become traces.
            [ "$command" != 'dump --follow' ] || [ "$path" = numbers ] || continue
            # shellcheck disable=SC2086
            exits 1 bobbin $command $path
            equal "$(wc -l <err)" 1
            holds err "$path"
        done
    done
    exits 2 bobbin dump
}

test_a_full_output_fails() {
    local status=0
    bobbin dump "$golden/values.bobbin" >/dev/full 2>err || status=$?
    equal $status 1
    equal "$(wc -l <err)" 1
}

# await_lines COUNT: waits until the file out has them.
await_lines() {
    for _ in $(seq 600); do
        [ "$(wc -l <out)" -lt "$1" ] || return 0
        sleep 0.05
    done
    fail "only $(wc -l <out) lines came"
}

test_follow_prints_before_the_trace_ends_and_stops_when_it_does() {
    head -c -40 "$golden/packings.bobbin" >t.bobbin
    touch out
    timeout 60 bobbin dump --follow --json t.bobbin >out 2>err &
    await_lines 100
    tail -c 40 "$golden/packings.bobbin" >>t.bobbin
    wait $!
    diff "$golden/packings.jsonl" out
    equal "$(cat err)" ""
}

test_follow_stops_on_a_signal_and_says_that_the_trace_is_unfinished() {
    mkdir trace
    head -c -40 "$golden/packings.bobbin" >trace/1.bobbin
    touch out
    timeout --foreground 60 bobbin dump --follow trace >out 2>err &
    await_lines 100
    kill $!
    wait $! || true
    holds err 'bobbin recover trace'
}

run_tests
