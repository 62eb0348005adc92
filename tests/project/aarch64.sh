#!/bin/bash
# Cross-builds for aarch64, runs the core suites under qemu, and reads traces on both processors.
# shellcheck source=tests/support/lib.sh
. "$SOURCE/tests/support/lib.sh"
cross=$BUILD/aarch64
suites=(tests/{base,codec,arena,record}/suite)

for tool in aarch64-linux-gnu-gcc qemu-aarch64; do
    command -v $tool >/dev/null || fail "$tool is missing: run tools/setup ci"
done
sysroot=$("$SOURCE/tests/project/sysroot") || exit
export QEMU_LD_PREFIX=$sysroot EMULATED=1

cross_build() (
    mkdir -p "$cross" && cd "$cross" || exit
    libs=$sysroot/usr/lib/aarch64-linux-gnu
    export PKG_CONFIG_LIBDIR=$libs/pkgconfig PKG_CONFIG_SYSROOT_DIR=$sysroot PKG_CONFIG_PATH=
    [ -e Makefile ] || "$SOURCE/configure" --host=aarch64-linux-gnu --disable-static --enable-werror \
        --enable-tests --without-jemalloc CFLAGS=-O1 CXX=false \
        CC="aarch64-linux-gnu-gcc --sysroot=$sysroot" \
        LDFLAGS="-L$libs -Wl,-rpath-link,$libs:$sysroot/lib/aarch64-linux-gnu" || exit
    # In two steps, as `all` starts a second make that would race with the first.
    make -j "${JOBS:-$(nproc)}" && make -j "${JOBS:-$(nproc)}" "${suites[@]}"
)
log=$(cross_build 2>&1) || fail "$(tail -n 40 <<<"$log")"

test_golden_traces_read_the_same_on_both() {
    local trace count=0
    while read -r trace; do
        qemu-aarch64 "$cross/tools/bobbin" dump --json "$trace" >there
        bobbin dump --json "$trace" | cmp - there
        count=$((count + 1))
    done < <(find "$SOURCE/tests/codec" -name '*.bobbin')
    [ "$count" != 0 ] || fail "there are no golden traces"
}

test_a_recording_on_lanes_reads_the_same_on_both() {
    BOBBIN_OUTPUT=trace.bobbin BOBBIN_ON_FULL=wait BOBBIN_CLOCK=tsc \
        exits 0 qemu-aarch64 "$cross/examples/pool"
    bobbin stats --json trace.bobbin >stats.json
    equal "$(jq -c '[.writer, .clock, .lost]' stats.json)" '["lanes","tsc",0]'
    holds out "^$(jq -r '"\(.types.task_spawn) tasks, \(.polls.count) polls"' stats.json)"
    qemu-aarch64 "$cross/tools/bobbin" dump --json trace.bobbin >there
    bobbin dump --json trace.bobbin | cmp - there
}

(run_tests)
status=$?
for suite in "${suites[@]}"; do
    BUILD=$cross qemu-aarch64 "$cross/$suite" || status=1
done
exit $status
