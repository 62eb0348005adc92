/* The built-in event types, and the place of each standard field among an event's values.
 * A later release may add kinds, and optional fields at the end of a kind. */
#ifndef BOBBIN_KINDS_H
#define BOBBIN_KINDS_H

#include <bobbin/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each comment lists the fields in order; those in brackets are optional. */
enum bobbin_kind {
    BOBBIN_KIND_USER = 0,

    /* Schedulers. */
    BOBBIN_KIND_WORKER = 1,     /* pool index */
    BOBBIN_KIND_TASK_SPAWN = 2, /* task site [function]: an address that names the task */
    BOBBIN_KIND_POLL_START = 3, /* task queue_depth */
    BOBBIN_KIND_POLL_END = 4,   /* outcome */
    BOBBIN_KIND_TASK_END = 5,   /* task */
    BOBBIN_KIND_WAKE = 6,       /* task [waker]: a task, where it is not the current one */
    BOBBIN_KIND_WAKE_FROM = 7,  /* task source */
    BOBBIN_KIND_PARK = 8,       /* reason queue_depth [cpu_time_ns call object stack] */
    BOBBIN_KIND_UNPARK = 9,     /* [cpu_time_ns timed_out object late_ns]: object, if it is only
 known now; late_ns, if the park ended that long ago */
    BOBBIN_KIND_NOTIFY = 10,    /* call object limit [stack]: wakes up to limit parked on object */

    /* Applications. All start with: name [category args]. */
    BOBBIN_KIND_SPAN_BEGIN = 11,     /* [work work_unit] */
    BOBBIN_KIND_SPAN_END = 12,       /* [work work_unit]; the name is optional too */
    BOBBIN_KIND_SPAN = 13,           /* [work work_unit duration_ns]: whole, stamped at its start */
    BOBBIN_KIND_INSTANT = 14,        /* [scope]: enum bobbin_scope */
    BOBBIN_KIND_COUNTER = 15,        /* value */
    BOBBIN_KIND_COUNTER_DOUBLE = 16, /* value */
    BOBBIN_KIND_ASYNC_BEGIN = 17,    /* id [scope]: ids are per process, unless scope is global */
    BOBBIN_KIND_ASYNC_INSTANT = 18,  /* id [scope] */
    BOBBIN_KIND_ASYNC_END = 19,      /* id [scope] */
    BOBBIN_KIND_FLOW_BEGIN = 20,     /* id [scope bind_next]: binds to the enclosing slice, */
    BOBBIN_KIND_FLOW_STEP = 21,      /* id [scope bind_next]  or to the thread's next one */
    BOBBIN_KIND_FLOW_END = 22,       /* id [scope bind_next] */

    /* Threads, processes and the kernel. */
    BOBBIN_KIND_THREAD_START = 23, /* [function] */
    BOBBIN_KIND_THREAD_NAME = 24,  /* [name sort_index label tid]: label is a tid that is a word;
                                      tid names another thread of this process */
    BOBBIN_KIND_THREAD_EXIT = 25,
    BOBBIN_KIND_PROCESS_START = 26, /* parent_pid forked [command]: forked shares its modules */
    BOBBIN_KIND_PROCESS_NAME = 27,  /* [name sort_index label] */
    BOBBIN_KIND_SAMPLE = 28,        /* stack [cpu period_ns] */
    BOBBIN_KIND_SWITCH_OUT = 29,    /* preempted [cpu] */
    BOBBIN_KIND_SWITCH_IN = 30,     /* [cpu] */
    BOBBIN_KIND_MODULE = 31,        /* start end offset path [build_id]: a mapping of code */
    BOBBIN_KIND_SYMBOL = 32,        /* address inline_depth name [file line module]; see below */

    /* The recording itself. */
    BOBBIN_KIND_LOST = 33,       /* count cause [duration_ns]: how long before now the gap began */
    BOBBIN_KIND_CLOCK_SYNC = 34, /* realtime_ns */
    BOBBIN_KIND_METADATA = 35,   /* key value, such as "writer", "clock" or "warning" */
    BOBBIN_KIND_PAUSE = 36,      /* nothing is paired across a pause */
    BOBBIN_KIND_RESUME = 37,
    BOBBIN_KIND_TRIGGER = 38, /* reason */
};

/* A symbol event has time 0, so that readers meet it first. It names an address exactly as stacks
 * of its thread's process hold it, or of every process if it has no thread. Depth 0 is the real
 * function, and greater depths were inlined into it. */

enum bobbin_scope { BOBBIN_SCOPE_THREAD = 0, BOBBIN_SCOPE_PROCESS = 1, BOBBIN_SCOPE_GLOBAL = 2 };

/* Returns the schema of a built-in kind, which lasts for ever, or NULL. Safe anywhere. */
BOBBIN_API const struct bobbin_schema *bobbin_kind_schema(uint32_t kind);

#ifdef __cplusplus
}
#endif

#endif
