#!/bin/bash
# Runs browser.js on reports of each kind of trace. `make check-viewers` sets NODE_PATH.
# shellcheck source=tests/support/lib.sh
. "$SOURCE/tests/support/lib.sh"
schedule=$BUILD/tests/report/schedule

browse() {
    need node
    node "$SOURCE/tests/report/browser.js" "$@"
}

test_a_report_of_ten_million_events_is_small_and_can_be_explored() {
    "$schedule" t.bobbin 3333400
    bobbin report t.bobbin --json | jq -e '.events >= 1e7 and .report.size_bytes < 1e7'
    browse explore report.html
}

test_markup_in_names_is_shown_as_text() {
    "$schedule" t.bobbin 1000 hostile
    bobbin report t.bobbin
    browse hostile report.html
}

test_reports_of_other_traces_open_without_errors() {
    "$schedule" t.bobbin 1000 threads
    bobbin report t.bobbin -o threads.html
    echo '[]' >empty.json
    bobbin report empty.json -o empty.html
    echo '[{"ph":"i","name":"alone","ts":5,"pid":1,"tid":1}]' >instant.json
    bobbin report instant.json -o instant.html
    if [ -d "$TRACES" ]; then
        bobbin report "$TRACES/dial9/metrics-service.bin" -o dial9.html
    fi
    browse wander ./*.html
}

run_tests
