# shellcheck shell=bash
# What the tests of faults share.
# shellcheck source=tests/support/lib.sh
. "$SOURCE/tests/support/lib.sh"
PATH=$BUILD/tests/faults:$PATH
export BOBBIN_RING_SIZE=1M
ulimit -c 0

# count TRACE TYPE
count() {
    bobbin stats --json "$1" | jq ".types.$2 // 0"
}

# whole TRACE WAKES: it is finished, sound, and holds that many.
whole() {
    exits 0 bobbin verify "$1"
    exits 0 bobbin stats --json "$1"
    equal "$(jq -c '[.types.wake, .lost]' out)" "[$2,0]"
    if grep -q unfinished err; then fail "$(cat err)"; fi
}

# await COMMAND...
await() {
    local tries
    for ((tries = 0; tries < ${AWAIT_TRIES:-6000}; tries++)); do
        "$@" 2>/dev/null && return
        sleep 0.01
    done
    fail "gave up waiting for: $*"
}

# The arenas that name an output in this folder.
arenas() {
    local arena
    for arena in /dev/shm/bobbin-*; do
        if head -c 4096 "$arena" 2>/dev/null | grep -qaF "$PWD/"; then echo "$arena"; fi
    done
}

no_arenas() {
    [ -z "$(arenas)" ]
}
