# shellcheck shell=bash
# What the shim's test scripts share.
# shellcheck source=tests/support/lib.sh
. "$SOURCE/tests/support/lib.sh"

HERE=$BUILD/tests/preload
export SHIM=$BUILD/.libs/libbobbin-preload.so

# Reads trace.bobbin into the file `events`, as one JSON array.
load() {
    need jq
    bobbin dump --json trace.bobbin | jq -s . >events
    equal "$(count lost)" 0
}

# record COMMAND...: leaves its output in the file `out`, and loads its trace.
record() {
    exits 0 bobbin record -- "$@"
    load
}

# The same, and the output must be what the command prints when it is not recorded.
record_unchanged() {
    "$@" >expected
    record "$@"
    cmp out expected
}

# ask FILTER: in it, of(TYPE) gives that type's events, and $main is the first process's id.
ask() {
    jq -rc 'def of($type): .[] | select(.type == $type);
        (first(of("process_start")).pid // 0) as $main | '"$1" events
}

# count TYPE [CONDITION]
count() {
    ask "[of(\"$1\") | select(${2:-true})] | length"
}

# How many processes called usleep.
marked_processes() {
    ask '[of("park") | select(.fields.call == "usleep").pid] | unique | length'
}

# Fails unless parks and unparks alternate on every thread.
parks_alternate() {
    equal "$(ask '[.[] | select(.type == "park" or .type == "unpark")] | group_by(.tid)
        | map(map(.type[:1]) | add | test("^(pu)*p?$")) | all')" true
}

built() {
    [ -x "$HERE/$1" ] || skip "the program '$1' was not built"
}

# A sanitized shim can be loaded only into a sanitized program.
need_plain_build() {
    [ -z "${SANITIZED:-}" ] || skip "the shim is built with a sanitizer"
}
