/* What a registered type is, to the hooks. */
#ifndef BB_RECORD_NAMES_H
#define BB_RECORD_NAMES_H

#include <bobbin/types.h>

struct bobbin_type {
    uint64_t key; /* of its entry in the dictionary */
    const struct bobbin_schema *schema;
};

/* The name that interning this text would give. */
bobbin_str bb_name_of(const char *text, size_t length);

#endif
