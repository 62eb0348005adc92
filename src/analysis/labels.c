/* Labels are for people, and may be cut: nothing should be parsed out of them. */
#include "analysis/labels.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/base.h"

enum { CALL_SITE_FRAMES = 3 };

/* A C++ name's length without its parameters. */
static int name_length(const struct bobbin_text *name)
{
    size_t length = BB_MIN(name->length, sizeof(struct bb_label));
    for (size_t i = 1; i < length; i++)
        if (name->data[i] == '(' && !strchr(":< ", name->data[i - 1]))
            return (int)i;
    return (int)length;
}

struct bb_label bb_thread_label(struct bobbin_model *model,
                                const struct bobbin_model_thread *thread)
{
    struct bb_label label = {"thread"};
    const struct bobbin_text *name = thread->name ? thread->name : thread->label;
    if (!name && thread->function) {
        const struct bobbin_frame *frame =
            bobbin_model_frame(model, thread->process, thread->function);
        name = frame->resolved ? frame->name : NULL;
    }
    if (!name && thread->tid == thread->process->pid)
        name = thread->process->name;
    if (thread->is_worker)
        snprintf(label.text, sizeof label.text, "%.200s/%" PRIu64,
                 thread->pool ? thread->pool->data : "worker", thread->worker_index);
    else if (name && name->length)
        snprintf(label.text, sizeof label.text, "%s", name->data);
    return label;
}

static bool is_plumbing(const struct bobbin_frame *frame)
{
    static const char *const modules[] = {"libc.so", "libpthread", "libstdc++", "libc++",
                                          "libbobbin"};
    static const char *const prefixes[] = {"std::", "__gthread", "__gnu_cxx::"};
    for (size_t i = 0; frame->module && i < BB_COUNT(modules); i++)
        if (strstr(frame->module->data, modules[i]))
            return true;
    for (size_t i = 0; i < BB_COUNT(prefixes); i++)
        if (strncmp(frame->name->data, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

struct bb_label bb_call_site_label(struct bobbin_model *model,
                                   const struct bobbin_model_process *process,
                                   const struct bobbin_stack *stack)
{
    struct bb_label label = {""};
    size_t shown = 0;
    for (size_t i = 0; stack && i < stack->depth; i++) {
        const struct bobbin_frame *frame = bobbin_model_frame(model, process, stack->frames[i]);
        for (; frame; frame = frame->caller) {
            if (is_plumbing(frame))
                continue;
            size_t used = strlen(label.text);
            snprintf(label.text + used, sizeof label.text - used, "%s%.*s", shown ? " < " : "",
                     name_length(frame->name), frame->name->data);
            if (++shown == CALL_SITE_FRAMES)
                return label;
        }
    }
    if (!shown && stack && stack->depth)
        snprintf(label.text, sizeof label.text, "%s",
                 bobbin_model_frame(model, process, stack->frames[0])->name->data);
    return label;
}

const char *bb_park_reason_name(uint32_t reason)
{
    static const char *const names[] = {"idle", "spin", "io", "blocked"};
    return reason < BB_COUNT(names) ? names[reason] : "unknown";
}

const char *bb_loss_cause_name(uint32_t cause)
{
    static const char *const names[] = {"ring_full", "output", "no_slot", "corrupt", "kernel"};
    return cause < BB_COUNT(names) ? names[cause] : "unknown";
}
