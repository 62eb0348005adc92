/* The two tracepoints that stand for Bobbin's poll_start and poll_end. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER peer
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "peers/lttng_events.h"

#if !defined(BB_PERF_LTTNG_EVENTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BB_PERF_LTTNG_EVENTS_H
#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(peer, poll_start,
    LTTNG_UST_TP_ARGS(uint64_t, task, uint64_t, depth),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint64_t, task, task)
                        lttng_ust_field_integer(uint64_t, depth, depth)))
LTTNG_UST_TRACEPOINT_EVENT(peer, poll_end,
    LTTNG_UST_TP_ARGS(uint64_t, outcome),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint64_t, outcome, outcome)))
/* clang-format on */
#endif

#include <lttng/tracepoint-event.h>
