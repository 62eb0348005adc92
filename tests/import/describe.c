/* Prints imported events in a short form. */
#include "import/describe.h"

#include <bobbin/import.h>
#include <inttypes.h>
#include <stdio.h>

static struct bb_buffer out;

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than BOBBIN_MAX_NESTING. */
static void describe_value(uint32_t type, union bobbin_value value)
{
    if (type == BOBBIN_NULL) {
        bb_buffer_printf(&out, "null");
    } else if (type == BOBBIN_U64) {
        bb_buffer_printf(&out, "%" PRIu64, value.u64);
    } else if (type == BOBBIN_I64) {
        bb_buffer_printf(&out, "%" PRId64, value.i64);
    } else if (type == BOBBIN_F64) {
        bb_buffer_printf(&out, "%.15gf", value.f64);
    } else if (type == BOBBIN_BOOL) {
        bb_buffer_printf(&out, "%s", value.u64 ? "yes" : "no");
    } else if (type == BOBBIN_STACK) {
        bb_buffer_printf(&out, "<");
        for (size_t i = 0; i < value.stack->depth; i++)
            bb_buffer_printf(&out, "%s%" PRIx64, i ? " " : "", value.stack->frames[i]);
        bb_buffer_printf(&out, ">");
    } else if (type == BOBBIN_LIST || type == BOBBIN_MAP) {
        bool map = type == BOBBIN_MAP;
        bb_buffer_printf(&out, map ? "{" : "[");
        for (size_t i = 0; i < value.list->count; i++) {
            bb_buffer_printf(&out, "%s", !i ? "" : map && i % 2 ? ":" : ",");
            describe_value(value.list->items[i].type, value.list->items[i].value);
        }
        bb_buffer_printf(&out, map ? "}" : "]");
    } else if (value.text) {
        bb_buffer_printf(&out, "%s", value.text->data);
    }
}

static int describe_event(void *context, const struct bobbin_event *event)
{
    (void)context;
    bb_buffer_printf(&out, "%s%" PRId64, event->flags ? "*" : "", event->time_ns);
    if (event->thread)
        bb_buffer_printf(&out, " %" PRId64 "/%" PRId64, event->thread->pid, event->thread->tid);
    bb_buffer_printf(&out, " %s", event->schema->name);
    const struct bobbin_schema *standard = bobbin_kind_schema(event->schema->kind);
    if (standard && strcmp(standard->name, event->schema->name) != 0)
        bb_buffer_printf(&out, "(%s)", standard->name);
    for (uint32_t i = 0; i < event->schema->field_count; i++) {
        const struct bobbin_field *field = &event->schema->fields[i];
        if (!(event->present >> i & 1))
            continue;
        bb_buffer_printf(&out, " %s=", field->name);
        describe_value(field->type, event->values[i]);
        if (!standard && field->unit)
            bb_buffer_printf(&out, "%s", field->unit);
    }
    return bb_buffer_printf(&out, "%s\n", event->present & BOBBIN_VALUE_CUT ? " cut" : "");
}

const char *describe_file(const char *path)
{
    struct bobbin_decoder *decoder;
    const char *warning;
    out.count = 0;
    bb_buffer_printf(&out, "%s", "");
    if (bobbin_import_open(path, NULL, &decoder) < 0) {
        bb_buffer_printf(&out, "error: %s\n", bobbin_error_message());
        return (const char *)out.items;
    }
    ASSERT_QUIETLY(bobbin_decoder_visit(decoder, describe_event, NULL) == 0);
    for (size_t i = 0; (warning = bobbin_decoder_warning(decoder, i)); i++)
        bb_buffer_printf(&out, "warning: %s\n", warning);
    bobbin_decoder_close(decoder);
    return (const char *)out.items;
}

const char *describe_bytes(const void *bytes, size_t size_bytes)
{
    remove("t");
    FILE *file = fopen("t", "wb");
    ASSERT_QUIETLY(file && fwrite(bytes, 1, size_bytes, file) == size_bytes && fclose(file) == 0);
    return describe_file("t");
}

const char *describe_json(const char *json)
{
    char *copy = strdup(json);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    const char *description = describe_bytes(copy, strlen(copy));
    free(copy);
    return description;
}
