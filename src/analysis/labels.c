/* Labels are for people, and may be cut: nothing should be parsed out of them. */
#include "analysis/labels.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/base.h"

enum { CALL_SITE_FRAMES = 3 };

/* Gives the end of the brackets that open here, or of the text. */
static const char *skip_brackets(const char *text)
{
    size_t depth = 0;
    do {
        depth += *text == '<' || *text == '(';
        depth -= *text == '>' || *text == ')';
    } while (*++text && depth);
    return text;
}

struct bb_label bb_function_label(const char *name)
{
    static const char anonymous[] = "(anonymous namespace)::";
    struct bb_label label = {""};
    /* Only C++ puts brackets after a word. Rust's <T as Trait>::call stays whole. */
    if (*name == '<' || !strpbrk(name, "<(")) {
        snprintf(label.text, sizeof label.text, "%s", name);
        return label;
    }
    size_t used = 0;
    while (*name && used < sizeof label.text - sizeof "operator<=>") {
        if (strncmp(name, anonymous, strlen(anonymous)) == 0) {
            name += strlen(anonymous);
        } else if (strncmp(name, "operator", strlen("operator")) == 0) {
            const char *sign = name + strlen("operator");
            size_t length = strncmp(sign, "()", 2) == 0 ? 2 : BB_MIN(strspn(sign, "<=>- "), 3);
            length += strlen("operator");
            memcpy(label.text + used, name, length);
            used += length;
            name += length;
        } else if (*name == '<' || *name == '(') {
            bool parameters = *name == '(';
            name = skip_brackets(name);
            if (parameters && *name == ' ') /* const and the like */
                name += strcspn(name, ":");
        } else {
            label.text[used] = *name;
            used = *name++ == ' ' ? 0 : used + 1; /* what came before was the return type */
        }
    }
    label.text[used] = '\0';
    return label;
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

static bool is_plumbing(const struct bobbin_frame *frame, const char *name)
{
    static const char *const modules[] = {"libc.so", "libpthread", "libstdc++", "libc++",
                                          "libbobbin"};
    static const char *const prefixes[] = {"std::", "__"};
    for (size_t i = 0; frame->module && i < BB_COUNT(modules); i++)
        if (strstr(frame->module->data, modules[i]))
            return true;
    for (size_t i = 0; i < BB_COUNT(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return frame->file && strstr(frame->file->data, "/include/c++/");
}

static void append_frame(struct bb_label *label, const struct bobbin_frame *frame, const char *name,
                         bool with_line)
{
    size_t used = strlen(label->text);
    char place[96] = "";
    if (with_line && !used && frame->file && frame->line) {
        const char *slash = strrchr(frame->file->data, '/');
        snprintf(place, sizeof place, " (%.60s:%" PRIu64 ")", slash ? slash + 1 : frame->file->data,
                 frame->line);
    }
    snprintf(label->text + used, sizeof label->text - used, "%s%.120s%s", used ? " < " : "", name,
             place);
}

static struct bb_label callers_label(struct bobbin_model *model,
                                     const struct bobbin_model_process *process,
                                     const struct bobbin_stack *stack, bool with_line)
{
    struct bb_label label = {""};
    size_t shown = 0;
    for (size_t i = 0; stack && i < stack->depth; i++) {
        const struct bobbin_frame *frame = bobbin_model_frame(model, process, stack->frames[i]);
        for (; frame; frame = frame->caller) {
            struct bb_label name = bb_function_label(frame->name->data);
            if (is_plumbing(frame, name.text) || strcmp(name.text, "_start") == 0)
                continue;
            append_frame(&label, frame, name.text, with_line);
            if (++shown == CALL_SITE_FRAMES)
                return label;
        }
    }
    if (!shown && stack && stack->depth)
        return bb_function_label(bobbin_model_frame(model, process, stack->frames[0])->name->data);
    return label;
}

struct bb_label bb_call_site_label(struct bobbin_model *model,
                                   const struct bobbin_model_process *process,
                                   const struct bobbin_stack *stack)
{
    return callers_label(model, process, stack, true);
}

struct bb_label bb_callers_label(struct bobbin_model *model,
                                 const struct bobbin_model_process *process,
                                 const struct bobbin_stack *stack)
{
    return callers_label(model, process, stack, false);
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
