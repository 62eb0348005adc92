/* Names for the places of the built-in events' fields. kinds.c lays the schemas out by them. */
#ifndef BB_CODEC_KINDS_H
#define BB_CODEC_KINDS_H

#include <bobbin/kinds.h>

enum { BB_KIND_COUNT = BOBBIN_KIND_TRIGGER + 1 };

/* The bit of a field in a presence mask. */
#define BB_HAS(field) (UINT64_C(1) << (field))

enum { BB_WORKER_POOL, BB_WORKER_INDEX };
enum { BB_TASK = 0 }; /* of task_spawn, poll_start, task_end, wake and wake_from */
enum { BB_SPAWN_SITE = 1, BB_SPAWN_FUNCTION };
enum { BB_POLL_DEPTH = 1 };
enum { BB_POLL_OUTCOME = 0 };
enum { BB_WAKE_WAKER = 1 };
enum { BB_WAKE_SOURCE = 1 };
enum {
    BB_PARK_REASON,
    BB_PARK_DEPTH,
    BB_PARK_CPU_TIME,
    BB_PARK_CALL,
    BB_PARK_OBJECT,
    BB_PARK_STACK
};
enum { BB_UNPARK_CPU_TIME, BB_UNPARK_TIMED_OUT, BB_UNPARK_OBJECT, BB_UNPARK_LATE };
enum { BB_NOTIFY_CALL, BB_NOTIFY_OBJECT, BB_NOTIFY_LIMIT, BB_NOTIFY_STACK };

enum { BB_APP_NAME, BB_APP_CATEGORY, BB_APP_ARGS };
enum { BB_SPAN_WORK = 3, BB_SPAN_WORK_UNIT, BB_SPAN_DURATION };
enum { BB_INSTANT_SCOPE = 3 };
enum { BB_COUNTER_VALUE = 3 };
enum { BB_LINK_ID = 3, BB_LINK_SCOPE, BB_FLOW_BIND_NEXT }; /* of async and flow events */

enum { BB_THREAD_FUNCTION };
enum { BB_NAMING_NAME, BB_NAMING_SORT_INDEX, BB_NAMING_LABEL, BB_NAMING_TID };
enum { BB_PROCESS_PARENT, BB_PROCESS_FORKED, BB_PROCESS_COMMAND };
enum { BB_SAMPLE_STACK, BB_SAMPLE_CPU, BB_SAMPLE_PERIOD };
enum { BB_SWITCH_OUT_PREEMPTED, BB_SWITCH_OUT_CPU };
enum { BB_SWITCH_IN_CPU };
enum { BB_MODULE_START, BB_MODULE_END, BB_MODULE_OFFSET, BB_MODULE_PATH, BB_MODULE_BUILD_ID };
enum {
    BB_SYMBOL_ADDRESS,
    BB_SYMBOL_DEPTH,
    BB_SYMBOL_NAME,
    BB_SYMBOL_FILE,
    BB_SYMBOL_LINE,
    BB_SYMBOL_MODULE
};

enum { BB_LOST_COUNT, BB_LOST_CAUSE, BB_LOST_DURATION };
enum { BB_SYNC_REALTIME };
enum { BB_METADATA_KEY, BB_METADATA_VALUE };
enum { BB_TRIGGER_REASON };

#endif
