/* How the recorder's calls reach a program: behind an inline test, as plain symbols, or not at all.
 *
 * By default a hook is an inline test of bobbin_recording() and a call of NAME_hook. The library
 * exports each hook under its own name too, for dlsym and other languages; BOBBIN_NO_INLINE
 * declares those. With BOBBIN_DISABLE every call is an empty inline function. */
#ifndef BOBBIN_LINKAGE_H
#define BOBBIN_LINKAGE_H

#include <bobbin/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define BOBBIN_PASTE_(a, b) a##b
#define BOBBIN_JOIN_(a, b) BOBBIN_PASTE_(a, b)

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parameter lists. */
#ifdef BOBBIN_DISABLE

#define BOBBIN_CALL(type, name, parameters, disabled) \
    static inline type name parameters                \
    {                                                 \
        return disabled;                              \
    }
#define BOBBIN_PROCEDURE(name, parameters) \
    static inline void name parameters     \
    {                                      \
    }
#define BOBBIN_HOOK(name, parameters, arguments) BOBBIN_PROCEDURE(name, parameters)

static inline bool bobbin_recording(void)
{
    return false;
}

#else

BOBBIN_API extern int bobbin_recording_flag;

/* Whether hooks record at this moment. Use it to skip work that only a hook needs. */
static inline bool bobbin_recording(void)
{
    return __atomic_load_n(&bobbin_recording_flag, __ATOMIC_RELAXED) != 0;
}

#define BOBBIN_CALL(type, name, parameters, disabled) BOBBIN_API type name parameters;
#define BOBBIN_PROCEDURE(name, parameters) BOBBIN_API void name parameters;

/* A call through the GOT saves the PLT's jump, and leaves nothing to bind in a signal handler. */
#if defined(__has_attribute) && __has_attribute(noplt)
#define BOBBIN_DIRECT_ __attribute__((noplt))
#else
#define BOBBIN_DIRECT_
#endif

#ifdef BOBBIN_NO_INLINE
#define BOBBIN_HOOK(name, parameters, arguments) \
    BOBBIN_API void name parameters;             \
    BOBBIN_API void name##_hook parameters;
#else
#define BOBBIN_HOOK(name, parameters, arguments)           \
    BOBBIN_API BOBBIN_DIRECT_ void name##_hook parameters; \
    static inline void name parameters                     \
    {                                                      \
        if (bobbin_recording())                            \
            name##_hook arguments;                         \
    }
#endif

#endif
/* NOLINTEND(bugprone-macro-parentheses) */

#ifdef __cplusplus
}
#endif

#endif
