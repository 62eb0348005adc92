/* Scores the wake edges in a trace of ping_pong, given its threads in order. It prints how many
 * waits have an edge, how many of those name the true waker, how many name another as certain, and
 * how many waits have none. */
#include <bobbin/model.h>

#include "preload/program.h"

enum { PLAYERS = 3 };

static long tids[PLAYERS], edges, right, wrong_and_certain, missing;

static int score(void *context, struct bobbin_slice *slice)
{
    (void)context;
    if (slice->kind != BOBBIN_SLICE_PARK || slice->as.park.reason == BOBBIN_PARK_BLOCKED)
        return 0;
    for (size_t i = 0; i < PLAYERS; i++) {
        if (slice->thread->tid != tids[(i + 1) % PLAYERS])
            continue;
        bool is_right = slice->wake.thread && slice->wake.thread->tid == tids[i];
        missing += !slice->wake.thread;
        edges += slice->wake.thread != NULL;
        right += is_right;
        wrong_and_certain += slice->wake.thread && !is_right && !slice->wake.guess;
    }
    return 0;
}

int main(int count, char **words)
{
    struct bobbin_model *model;
    EXPECT(count == 2 + PLAYERS && bobbin_model_open(words[1], &model) == 0);
    for (size_t i = 0; i < PLAYERS; i++)
        tids[i] = strtol(words[2 + i], NULL, 10);
    struct bobbin_observer observer = {.size = sizeof observer, .slice_end = score};
    EXPECT(bobbin_model_run(model, &observer) == 0);
    bobbin_model_close(model);
    printf("%ld %ld %ld %ld\n", edges, right, wrong_and_certain, missing);
    return 0;
}
