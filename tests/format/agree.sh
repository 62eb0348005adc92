# shellcheck shell=bash
# Holds docs/format.md to the code: a decoder that follows the page must agree with Bobbin's.
# shellcheck source=tests/support/lib.sh
. "$SOURCE/tests/support/lib.sh"

# agree TRACE
agree() {
    local python
    # A distribution's modules belong to its own Python, which need not be first on the PATH.
    for python in /usr/bin/python3 python3 ""; do
        [ -n "$python" ] || skip "no python3 has the zstandard and xxhash modules"
        ! "$python" -c 'import xxhash, zstandard' 2>/dev/null || break
    done
    "$python" "$SOURCE/tests/format/decode.py" "$1" >second
    bobbin dump --json "$1" >first
    "$python" "$SOURCE/tests/format/compare.py" first second || fail "the decoders differ on $1"
}

test_the_decoders_agree_on_the_golden_traces() {
    for trace in "$SOURCE"/tests/codec/golden/*.bobbin; do
        agree "$trace"
    done
}

test_the_decoders_agree_on_a_converted_chrome_trace() {
    bobbin convert "$SOURCE/tests/import/sample.json" sample.bobbin
    agree sample.bobbin
}

test_the_decoders_agree_on_a_real_trace() {
    need_traces
    bobbin convert "$TRACES/dial9/metrics-service.bin" real.bobbin
    agree real.bobbin
}

run_tests
