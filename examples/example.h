/* What the example programs share: their arguments, and starting and stopping a recording. */
#ifndef BB_EXAMPLES_EXAMPLE_H
#define BB_EXAMPLES_EXAMPLE_H

#include <bobbin/bobbin.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { EXAMPLE_MAX_THREADS = 256 };

struct example {
    unsigned scale; /* the work grows in proportion */
    unsigned threads;
};

__attribute__((noreturn)) static inline void example_fail(const char *why)
{
    fprintf(stderr, "%s\n", why);
    exit(EXIT_FAILURE);
}

static inline void *example_allocate(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        example_fail("out of memory");
    return memory;
}

/* Gives 0 unless the text is a whole number from 1 to most. */
static inline unsigned example_number(const char *text, unsigned most)
{
    char *end;
    unsigned long value = strtoul(text, &end, 10);
    return *end || value > most ? 0 : (unsigned)value;
}

/* Under `bobbin record` a program needs no bobbin_start. These also record themselves if asked. */
static inline struct example example_start(int argc, char **argv)
{
    struct example example = {1, sysconf(_SC_NPROCESSORS_ONLN) >= 4 ? 4U : 2U};
    if (argc > 1)
        example.scale = example_number(argv[1], 1000000);
    if (argc > 2)
        example.threads = example_number(argv[2], EXAMPLE_MAX_THREADS);
    if (argc > 3 || !example.scale || !example.threads) {
        fprintf(stderr, "Usage: [BOBBIN_OUTPUT=TRACE] %s [SCALE [THREADS]]\n", argv[0]);
        exit(2);
    }
    if (getenv("BOBBIN_OUTPUT") && bobbin_start(NULL) != 0)
        example_fail(bobbin_error_message());
    return example;
}

/* Prints the program's own counts, for comparison with its trace. */
static inline int example_finish(unsigned long tasks, unsigned long polls)
{
    printf("%lu tasks, %lu polls\n", tasks, polls);
    if (bobbin_stop() != 0)
        example_fail(bobbin_error_message());
    return EXIT_SUCCESS;
}

#endif
