/* Each thread's latest error message. It lives on the heap, to keep the library's static TLS small
 * enough for dlopen. */
#include <bobbin/types.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/base.h"

enum { MESSAGE_BYTES = 1024 };

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static bool have_key;

static void create_key(void)
{
    have_key = pthread_key_create(&key, free) == 0;
}

void bb_error_set(int system_error, const char *format, ...)
{
    int saved_errno = errno;
    char message[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (system_error) {
        char words[128];
        size_t length = strlen(message);
        snprintf(message + length, sizeof message - length, ": %s",
                 strerror_r(system_error, words, sizeof words));
    }

    pthread_once(&once, create_key);
    if (have_key) {
        char *old = pthread_getspecific(key);
        char *copy = strdup(message);
        free(pthread_setspecific(key, copy) == 0 ? old : copy);
    }
    errno = saved_errno;
}

const char *bobbin_error_message(void)
{
    pthread_once(&once, create_key);
    const char *message = have_key ? pthread_getspecific(key) : NULL;
    return message ? message : "";
}
