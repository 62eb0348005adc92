/* Event types of your own, with named and typed fields. <bobbin/bobbin.h> includes this.
 *
 *     BOBBIN_EVENT(request_done, (TEXT, path, ""), (U64, size, "bytes"), (MAYBE_I64, error, ""))
 *
 * at file scope declares a type of 1 to 12 fields, each with its unit, and defines
 *
 *     void request_done_emit(const char *path, uint64_t size, const int64_t *error);
 *
 * | Field | Parameter | Field | Parameter |
 * | U64   | uint64_t  | NAME  | bobbin_str |
 * | I64   | int64_t   | TEXT  | const char * |
 * | F64   | double    | BYTES | const struct bobbin_text * |
 * | BOOL  | bool      | STACK | const struct bobbin_stack * |
 * |       |           | LIST, MAP | const struct bobbin_list * |
 *
 * MAYBE_ before a type makes the field optional: its parameter is a pointer, and NULL leaves it
 * out.
 */
#ifndef BOBBIN_SCHEMA_H
#define BOBBIN_SCHEMA_H

#include <bobbin/linkage.h>
#include <bobbin/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* With BOBBIN_DISABLE, the calls ignore their parameters. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

struct bobbin_type;

/* Registers a copy of the schema. The type lasts for ever, before a start and across restarts, and
 * equal schemas give the same one. Fails with -EINVAL for a bad schema, or -ENOMEM. Any thread may
 * call it, but no signal handler. */
BOBBIN_CALL(int, bobbin_type_register,
            (const struct bobbin_schema *schema, const struct bobbin_type **type), 0)

/* Records an event, with one value for each field and a mask of the optional ones that are present.
 * An event holds 4 KiB; values that do not fit are cut, and the event is marked. */
BOBBIN_HOOK(bobbin_emit,
            (const struct bobbin_type *type, const union bobbin_value *values, uint64_t present),
            (type, values, present))

#define BOBBIN_EVENT(event, ...)                                                     \
    static const struct bobbin_type *event##_type_;                                  \
    BOBBIN_AT_LOAD_ static inline void event##_register_(void)                       \
    {                                                                                \
        static const struct bobbin_field fields[] = {                                \
            BOBBIN_EACH_(BOBBIN_DESCRIBE_, BOBBIN_COMMA_, __VA_ARGS__)};             \
        const struct bobbin_schema schema = {                                        \
            sizeof schema, #event, fields, BOBBIN_ARITY_(__VA_ARGS__), 0, 0, 0};     \
        (void)bobbin_type_register(&schema, &event##_type_);                         \
    }                                                                                \
    __attribute__((unused)) static inline void event##_emit(                         \
        BOBBIN_EACH_(BOBBIN_DECLARE_, BOBBIN_COMMA_, __VA_ARGS__))                   \
    {                                                                                \
        if (!bobbin_recording())                                                     \
            return;                                                                  \
        union bobbin_value bobbin_values_[BOBBIN_ARITY_(__VA_ARGS__)];               \
        struct bobbin_text bobbin_texts_[BOBBIN_ARITY_(__VA_ARGS__)];                \
        struct bobbin_packer_ bobbin_packer = {bobbin_values_, bobbin_texts_, 0, 0}; \
        BOBBIN_EACH_(BOBBIN_PACK_, BOBBIN_NOTHING_, __VA_ARGS__)                     \
        bobbin_emit(event##_type_, bobbin_values_, bobbin_packer.present);           \
    }

/* The rest serves that macro. */

#ifdef BOBBIN_DISABLE
#define BOBBIN_AT_LOAD_ __attribute__((unused))
#else
#define BOBBIN_AT_LOAD_ __attribute__((constructor(101)))
#endif

struct bobbin_packer_ {
    union bobbin_value *values;
    struct bobbin_text *texts;
    uint64_t present;
    unsigned count;
};

static inline union bobbin_value *bobbin_pack_next_(struct bobbin_packer_ *packer, bool present)
{
    packer->present |= (present ? UINT64_C(1) : UINT64_C(0)) << packer->count;
    return &packer->values[packer->count++];
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names. */
#define BOBBIN_SCALAR_(TYPE, c_type, member)                                              \
    typedef c_type bobbin_##TYPE##_;                                                      \
    typedef const c_type *bobbin_MAYBE_##TYPE##_;                                         \
    enum {                                                                                \
        BOBBIN_CODE_##TYPE##_ = BOBBIN_##TYPE,                                            \
        BOBBIN_CODE_MAYBE_##TYPE##_ = BOBBIN_##TYPE + 256                                 \
    };                                                                                    \
    static inline void bobbin_pack_##TYPE##_(struct bobbin_packer_ *packer, c_type value) \
    {                                                                                     \
        bobbin_pack_next_(packer, true)->member = value;                                  \
    }                                                                                     \
    static inline void bobbin_pack_MAYBE_##TYPE##_(struct bobbin_packer_ *packer,         \
                                                   const c_type *value)                   \
    {                                                                                     \
        bobbin_pack_next_(packer, value != NULL)->member = value ? *value : 0;            \
    }

#define BOBBIN_POINTER_(TYPE, c_type, member, convert)                                           \
    typedef const c_type *bobbin_##TYPE##_;                                                      \
    typedef const c_type *bobbin_MAYBE_##TYPE##_;                                                \
    enum {                                                                                       \
        BOBBIN_CODE_##TYPE##_ = BOBBIN_##TYPE,                                                   \
        BOBBIN_CODE_MAYBE_##TYPE##_ = BOBBIN_##TYPE + 256                                        \
    };                                                                                           \
    static inline void bobbin_pack_##TYPE##_(struct bobbin_packer_ *packer, const c_type *value) \
    {                                                                                            \
        bobbin_pack_next_(packer, value != NULL)->member = convert;                              \
    }                                                                                            \
    static inline void bobbin_pack_MAYBE_##TYPE##_(struct bobbin_packer_ *packer,                \
                                                   const c_type *value)                          \
    {                                                                                            \
        bobbin_pack_##TYPE##_(packer, value);                                                    \
    }

static inline const struct bobbin_text *bobbin_pack_string_(struct bobbin_text *text,
                                                            const char *string)
{
    text->data = string;
    text->length = string ? __builtin_strlen(string) : 0;
    return text;
}

BOBBIN_SCALAR_(U64, uint64_t, u64)
BOBBIN_SCALAR_(I64, int64_t, i64)
BOBBIN_SCALAR_(F64, double, f64)
BOBBIN_SCALAR_(BOOL, bool, u64)
BOBBIN_SCALAR_(NAME, bobbin_str, name)
BOBBIN_POINTER_(TEXT, char, text, bobbin_pack_string_(packer->texts++, value))
BOBBIN_POINTER_(BYTES, struct bobbin_text, text, value)
BOBBIN_POINTER_(STACK, struct bobbin_stack, stack, value)
BOBBIN_POINTER_(LIST, struct bobbin_list, list, value)
BOBBIN_POINTER_(MAP, struct bobbin_list, list, value)

#define BOBBIN_DESCRIBE_(field) BOBBIN_DESCRIBE_PARTS_ field
#define BOBBIN_DESCRIBE_PARTS_(TYPE, name, unit)                              \
    {                                                                         \
#name, unit, BOBBIN_CODE_##TYPE##_ % 256, BOBBIN_CODE_##TYPE##_ / 256 \
    }
#define BOBBIN_DECLARE_(field) BOBBIN_DECLARE_PARTS_ field
#define BOBBIN_DECLARE_PARTS_(TYPE, name, unit) bobbin_##TYPE##_ name
#define BOBBIN_PACK_(field) BOBBIN_PACK_PARTS_ field
#define BOBBIN_PACK_PARTS_(TYPE, name, unit) bobbin_pack_##TYPE##_(&bobbin_packer, name);

#define BOBBIN_COMMA_() ,
#define BOBBIN_NOTHING_()
#define BOBBIN_ARITY_(...) BOBBIN_THIRTEENTH_(__VA_ARGS__, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define BOBBIN_THIRTEENTH_(a, b, c, d, e, f, g, h, i, j, k, l, n, ...) n

/* Applies m to each field, with s() between them. */
#define BOBBIN_EACH_(m, s, ...) \
    BOBBIN_JOIN_(BOBBIN_JOIN_(BOBBIN_EACH_, BOBBIN_ARITY_(__VA_ARGS__)), _)(m, s, __VA_ARGS__)
#define BOBBIN_EACH_1_(m, s, f) m(f)
#define BOBBIN_EACH_2_(m, s, f, ...) m(f) s() BOBBIN_EACH_1_(m, s, __VA_ARGS__)
#define BOBBIN_EACH_3_(m, s, f, ...) m(f) s() BOBBIN_EACH_2_(m, s, __VA_ARGS__)
#define BOBBIN_EACH_4_(m, s, f, ...) m(f) s() BOBBIN_EACH_3_(m, s, __VA_ARGS__)
#define BOBBIN_EACH_5_(m, s, f, ...) m(f) s() BOBBIN_EACH_4_(m, s, __VA_ARGS__)
#define BOBBIN_EACH_6_(m, s, f, ...) m(f) s() BOBBIN_EACH_5_(m, s, __VA_ARGS__)
#define BOBBIN_EACH_7_(m, s, f, ...) m(f) s() BOBBIN_EACH_6_(m, s, __VA_ARGS__)
#define BOBBIN_EACH_8_(m, s, f, ...) m(f) s() BOBBIN_EACH_7_(m, s, __VA_ARGS__)
#define BOBBIN_EACH_9_(m, s, f, ...) m(f) s() BOBBIN_EACH_8_(m, s, __VA_ARGS__)
#define BOBBIN_EACH_10_(m, s, f, ...) m(f) s() BOBBIN_EACH_9_(m, s, __VA_ARGS__)
#define BOBBIN_EACH_11_(m, s, f, ...) m(f) s() BOBBIN_EACH_10_(m, s, __VA_ARGS__)
#define BOBBIN_EACH_12_(m, s, f, ...) m(f) s() BOBBIN_EACH_11_(m, s, __VA_ARGS__)
/* NOLINTEND(bugprone-macro-parentheses) */

#pragma GCC diagnostic pop

#ifdef __cplusplus
}
#endif

#endif
