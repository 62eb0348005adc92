#!/bin/bash
# Compiles and runs the code in the README and in docs/, against an installed copy. A page is one
# test. docs/contributing.md says how each kind of block is treated.
# shellcheck disable=SC2046 # pkg-config's words are meant to be split
# shellcheck source=tests/project/staged.sh
. "$SOURCE/tests/project/staged.sh"

# Writes a page's blocks to files named for their first line and their language.
extract() {
    mkdir blocks
    awk '
        match($0, /^ *```/) {
            indent = RLENGTH - 3
            info = substr($0, RLENGTH + 1)
            inside = !inside
            file = inside && info ~ /^(c|cpp|sh|cmake)$/ ? sprintf("blocks/%04d.%s", NR, info) : ""
            next
        }
        file { print substr($0, indent + 1) >file }' "$1"
}

# What the pages' commands may assume.
furnish() {
    ln -s "$BUILD/examples" examples
    ln -s examples/pool app
    ln -s examples/pool server
    bobbin record -o before.bobbin -- ./app >/dev/null 2>&1
    cp before.bobbin after.bobbin
    cp before.bobbin trace.bobbin
}

compile() {
    local compiler=(cc -std=gnu11)
    [[ $1 == *.c ]] || compiler=(c++ -std=gnu++17)
    "${compiler[@]}" -Wall -Wextra -Werror $(pkg-config --cflags bobbin-analysis) "$@"
}

# A fragment stands at file scope, or else in a function.
compile_fragment() {
    local header flags=(-fsyntax-only -Wno-unused -Wno-unused-parameter)
    for header in stdio.h stdlib.h string.h "$SOURCE"/include/bobbin/*; do
        [[ $header == *.hpp && $1 == *.c ]] || flags+=(-include "${header#"$SOURCE/include/"}")
    done
    { echo 'void fragment(void) {' && cat "$1" && echo '}'; } >"blocks/wrapped.${1##*.}"
    compile "$1" "${flags[@]}" 2>blocks/errors && return
    compile "blocks/wrapped.${1##*.}" "${flags[@]}" -Wno-return-type 2>>blocks/errors && return
    cat blocks/errors
    return 1
}

run_block() {
    local name
    name=$(sed -nE '1s@^(/\*|//|#) *([A-Za-z0-9_-]+\.(c|cc|cpp|h|txt)) *(\*/)?$@\2@p' "$1")
    [ -z "$name" ] || cp "$1" "$name"
    case $1 in
    *.sh) timeout 120 bash -e "$1" </dev/null ;;
    *.cmake) [ -n "$name" ] || fail "no later block can use it, as it names no file" ;;
    *)
        if [ -n "$name" ]; then
            compile "$1" -I. -fsyntax-only
        elif grep -q '^int main' "$1"; then
            compile "$1" -o blocks/program $(pkg-config --libs bobbin-analysis) -pthread &&
                timeout 120 blocks/program </dev/null
        else
            compile_fragment "$1"
        fi
        ;;
    esac
}

run_page() {
    local block
    extract "$SOURCE/$1"
    compgen -G 'blocks/*' >/dev/null || skip "it has no code"
    furnish
    for block in blocks/*; do
        run_block "$block" >blocks/output 2>&1 ||
            fail "$1, the block at line $((10#${block//[^0-9]/})): $(tail -n 30 blocks/output)"
    done
}

for page in "$SOURCE"/README "$SOURCE"/docs/*.md; do
    name=$(basename "$page" .md)
    eval "test_the_code_in_${name//-/_}_runs() { run_page ${page#"$SOURCE/"}; }"
done

test_every_link_leads_to_a_file() {
    local page target
    for page in "$SOURCE"/README "$SOURCE"/docs/*.md; do
        while read -r target; do
            [ -e "$(dirname "$page")/$target" ] || fail "$page links to $target"
        done < <(grep -oE '\]\([A-Za-z0-9_./-]+[)#]' "$page" | sed 's/^..//; s/.$//' || true)
    done
}

run_tests
