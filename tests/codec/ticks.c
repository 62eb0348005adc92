/* Writes and reads ticks. */
#include "codec/ticks.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "codec/format.h"

static const struct bobbin_field tick_field = {"time", "ns", BOBBIN_I64, 0};
const struct bobbin_schema tick_schema = {sizeof tick_schema, "tick", &tick_field, 1, 0, 0, 0};

void flush_ticks(struct bobbin_encoder *encoder, int64_t first, int64_t last)
{
    uint32_t type;
    ASSERT_OK(bobbin_encoder_add_schema(encoder, &tick_schema, &type));
    for (int64_t time = first; time <= last; time++)
        ASSERT_OK(bobbin_encode(encoder, type, 0, time, &(union bobbin_value){.i64 = time}, 0));
    ASSERT_OK(bobbin_encoder_flush(encoder));
}

struct bb_buffer take_bytes(struct bobbin_encoder *encoder)
{
    struct bb_buffer copy = {0};
    size_t size_bytes;
    const void *bytes = bobbin_encoder_bytes(encoder, &size_bytes);
    ASSERT_OK(bb_buffer_append(&copy, bytes, size_bytes));
    bobbin_encoder_close(encoder);
    return copy;
}

int list_tick(void *buffer, const struct bobbin_event *event)
{
    struct bb_buffer *text = buffer;
    ASSERT_QUIETLY(event->values[0].i64 == event->time_ns);
    return bb_buffer_printf(text, event->flags ? "%s(%" PRId64 ")" : "%s%" PRId64,
                            text->count ? " " : "", event->time_ns);
}

const char *ticks_of(struct bobbin_decoder *decoder)
{
    static struct bb_buffer text;
    text.count = 0;
    ASSERT_OK(bobbin_decoder_visit(decoder, list_tick, &text));
    return text.count ? (const char *)text.items : "";
}

size_t block_offset(const struct bb_buffer *trace, size_t index)
{
    size_t offset = 0;
    for (struct bb_block_header header; index--; offset += sizeof header + header.payload_bytes)
        ASSERT_QUIETLY(bb_block_header_parse(trace->items + offset, &header));
    return offset;
}

void write_at(const char *path, size_t offset, const void *bytes, size_t size_bytes)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    ASSERT_QUIETLY(fd >= 0 && pwrite(fd, bytes, size_bytes, (off_t)offset) == (ssize_t)size_bytes);
    close(fd);
}
