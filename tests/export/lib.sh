# shellcheck shell=bash
# Traces for the tests of exports, and readers that put each format's slices in one form: a sorted
# line for each, of its name, start and duration in nanoseconds, joined by tabs.
# shellcheck source=tests/support/lib.sh
. "$SOURCE/tests/support/lib.sh"
PATH=$BUILD/tests/export:$PATH
export LC_ALL=C

compose_everything() {
    compose all.bobbin <"$SOURCE/tests/export/everything.txt"
}

# compose_tangle OUT EVENTS: spans and async spans that nest at random. Most times are shared by
# several events, so that only the order in a file tells parents from children.
compose_tangle() {
    awk -v events="$2" 'function pick(n) { seed = seed * 48271 % 2147483647; return seed % n }
    function place(lane) { return "1/" (lane % 2 + 1) (lane < 2 ? " span" : " async") }
    function end(lane) {
        print time, place(lane) "_end name=" open[lane, depth[lane]--] (lane < 2 ? "" : " id=" lane)
    }
    BEGIN {
        for (seed = 1 + (time = 0); events--; time += pick(3) == 0) {
            lane = pick(4)
            if (depth[lane] > 1 && pick(7) < depth[lane]) {
                end(lane)
            } else {
                open[lane, ++depth[lane]] = "s" pick(50)
                print time, place(lane) "_begin name=" open[lane, depth[lane]] (lane < 2 ? "" : " id=" lane)
            }
        }
        for (lane = 0; lane < 4; lane++)
            while (depth[lane])
                end(lane)
    }' | compose "$1"
}

# For names that hold no comma.
csv_slices() {
    awk -F, -v OFS='\t' 'NR > 1 { print $1, $4, $5 }' "$1" | sort
}

# slices TRACE [OPTION]...
slices() {
    bobbin convert "$@" --format csv - 2>/dev/null | csv_slices -
}

# Fails as speedscope would, if time goes back or a frame closes out of turn.
speedscope_slices() {
    jq -r '.shared.frames as $frames | .profiles[] | select(.type == "evented")
        | (.events[] | "\(.type)\t\(.at)\t\($frames[.frame].name)"), "next"' "$1" |
        awk -F'\t' -v OFS='\t' '
            $1 == "next" { if (depth) exit 1; now = 0; next }
            $2 < now { exit 1 }
            { now = $2 }
            $1 == "O" { name[++depth] = $3; start[depth] = $2; next }
            name[depth] != $3 { exit 1 }
            { printf "%s\t%s\t%.0f\n", $3, start[depth], $2 - start[depth]; depth-- }' | sort
}

# same_lines FILE FILE
same_lines() {
    [ -s "$1" ] || fail "line ${BASH_LINENO[0]}: $1 is empty"
    cmp -s "$1" "$2" || fail "line ${BASH_LINENO[0]}: $(diff "$1" "$2" | head -20)"
}
