#!/bin/bash
# The examples' traces agree exactly with the counts that the examples keep for themselves.
# shellcheck source=tests/support/lib.sh
. "$SOURCE/tests/support/lib.sh"

example() {
    program=$BUILD/examples/$1
    [ -x "$program" ] || skip "$1 was not built"
}

# Compares trace.bobbin with the counts in the file out.
trace_matches() {
    local tasks polls
    read -r tasks _ polls _ < <(tail -n 1 out)
    ((tasks > 0 && polls > tasks)) || fail "no counts in: $(cat out)"
    bobbin stats --json trace.bobbin >stats.json
    equal "$(jq -c '[.lost, .types.task_spawn, .types.poll_start, .types.poll_end, .polls.count]' \
        stats.json)" "[0,$tasks,$polls,$polls,$polls]"
    equal "$(jq -c '[.sites[].alive] | unique' stats.json)" '[0]'
}

embedded() {
    example "$1"
    BOBBIN_OUTPUT=trace.bobbin BOBBIN_ON_FULL=wait exits 0 "$program" 1 3
    trace_matches
    # Each poll follows a spawn, a wake or a yield.
    equal "$(jq .sched_delay.count stats.json)" "$(jq .polls.count stats.json)"
}

recorded() {
    example "$1"
    exits 0 bobbin record --on-full wait -- "$program" 1 3
    trace_matches
}

for name in pool fibers uv coroutines boost_fiber; do
    eval "test_${name}_counts_match_when_embedded() { embedded $name; }"
    eval "test_${name}_counts_match_under_record() { recorded $name; }"
done

test_a_fiber_keeps_its_id_as_it_moves_between_threads() {
    example fibers
    BOBBIN_OUTPUT=trace.bobbin BOBBIN_ON_FULL=wait exits 0 "$program" 1 3
    bobbin dump --json trace.bobbin | grep -E '"(poll_start|task_spawn)"' | jq -n '
        reduce inputs as $event ({moves: 0};
            ($event.fields.task | tostring) as $task
            | if $event.type == "task_spawn" then .[$task] = null
              else .moves += (if (.[$task] // $event.tid) != $event.tid then 1 else 0 end)
                  | .[$task] = $event.tid end)
        | .moves' >moves
    holds out "with $(cat moves) moves"
}

test_the_cxx_guards_end_once_each_even_by_an_exception() {
    example ../tests/project/guards
    exits 0 "$program"
    bobbin dump --json trace.bobbin >events
    equal "$(jq -r '.type | select(test("^(async|poll|span|park|unpark)"))' events | xargs)" \
        "async_begin poll_start span_begin park unpark span_end poll_end async_end $(
        )poll_start span_begin span_end poll_end"
    holds events '"size": ?42'
    holds events '"worked": ?true'
}

test_an_example_records_nothing_unless_asked() {
    example pool
    exits 0 "$program"
    equal "$(echo *)" "err out"
}

test_an_example_refuses_a_nonsense_scale() {
    example pool
    exits 2 "$program" many
    holds err Usage
}

run_tests
