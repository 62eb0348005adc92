/* Prints LTTng-UST's nanoseconds an event. perf/peers/run sets up the session that it records to.
 */
#if __has_include(<lttng/tracepoint.h>)
#include <cstdio>
#include <unistd.h>

#include "burst.h"

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "peers/lttng_events.h"

int main()
{
    if (!lttng_ust_tracepoint_enabled(peer, poll_start))
        return 1;
    auto poll = [](uint64_t i) {
        lttng_ust_tracepoint(peer, poll_start, burst::task(i), i & 15);
        lttng_ust_tracepoint(peer, poll_end, 1);
    };
    std::printf("%f\n", burst::ns_per_event(poll, [] { usleep(5000); }));
}
#endif
