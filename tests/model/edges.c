/* Wake edges between threads, against a simulated kernel that knows who woke whom. Threads are
 * interleaved at random, also between stamping an event and making the call that it stands for. */
#include "base/base.h"
#include "build.h"
#include "support/test.h"

enum { MAX_PLAYERS = 5, STEPS = 20000 };

/* Each player waits on one semaphore and then posts another, round and round. */
enum stage { TRY, STAMP_PARK, SLEEP, ASLEEP, STAMP_UNPARK, STAMP_NOTIFY, POST };

struct player {
    enum stage stage;
    int waits_on, posts_to;
    int woken_by;
};

struct semaphore {
    int count;
    int posters[MAX_PLAYERS];
};

static struct player players[MAX_PLAYERS];
static struct semaphore semaphores[MAX_PLAYERS];
static int true_wakers[STEPS]; /* by the time of the unpark */

static bool take(struct player *player)
{
    struct semaphore *semaphore = &semaphores[player->waits_on];
    if (!semaphore->count)
        return false;
    player->woken_by = semaphore->posters[--semaphore->count];
    return true;
}

static void post(int tid, int player_count, uint64_t choice)
{
    int target = players[tid - 1].posts_to;
    semaphores[target].posters[semaphores[target].count++] = tid;
    for (int i = 0; i < player_count; i++) {
        struct player *other = &players[(choice + (uint64_t)i) % (uint64_t)player_count];
        if (other->stage == ASLEEP && other->waits_on == target && take(other))
            other->stage = STAMP_UNPARK;
    }
}

static void play(int player_count, uint64_t seed)
{
    for (int time_ns = 0; time_ns < STEPS; time_ns++) {
        int tid = 1 + (int)(test_random(&seed) % (uint64_t)player_count);
        struct player *player = &players[tid - 1];
        switch (player->stage) {
        case TRY:
            player->stage = take(player) ? STAMP_NOTIFY : STAMP_PARK;
            break;
        case STAMP_PARK:
            PUT(time_ns, tid, PARK, BOBBIN_PARK_IDLE, 0, ABSENT, ABSENT, 1 + player->waits_on);
            player->stage = SLEEP;
            break;
        case SLEEP:
            player->stage = take(player) ? STAMP_UNPARK : ASLEEP;
            break;
        case ASLEEP:
            break;
        case STAMP_UNPARK:
            PUT(time_ns, tid, UNPARK, );
            true_wakers[time_ns] = player->woken_by;
            player->stage = STAMP_NOTIFY;
            break;
        case STAMP_NOTIFY:
            PUT(time_ns, tid, NOTIFY, name("sem_post"), 1 + player->posts_to, 1);
            player->stage = POST;
            break;
        case POST:
            post(tid, player_count, test_random(&seed) >> 8);
            player->stage = TRY;
            break;
        }
    }
}

struct score {
    int parks, right, certain, certain_and_wrong;
};

static int judge(void *context, struct bobbin_slice *park)
{
    struct score *score = context;
    if (park->flags & BOBBIN_UNFINISHED)
        return 0;
    bool right = park->wake.cause && park->wake.thread->tid == true_wakers[park->end_ns];
    bool certain = park->wake.cause && !park->wake.guess;
    score->parks++;
    score->right += right;
    score->certain += certain;
    score->certain_and_wrong += certain && !right;
    return 0;
}

static struct score score_of_model(void)
{
    struct score score = {0};
    struct bobbin_observer observer = {
        .size = sizeof observer, .context = &score, .slice_end = judge};
    ASSERT_OK(bobbin_model_run(open_built(), &observer));
    close_built();
    ck_assert_int_gt(score.parks, 200);
    return score;
}

TEST_ROUNDS(in_a_ring_of_threads_edges_name_the_true_waker, 4)
{
    int count = 2 + _i;
    for (int i = 0; i < count; i++)
        players[i] = (struct player){i ? TRY : STAMP_NOTIFY, i, (i + 1) % count, 0};
    play(count, (uint64_t)_i);
    struct score score = score_of_model();
    ck_assert_int_ge(score.right, score.parks - 1); /* a thread's first park has no history */
    ck_assert_int_eq(score.certain_and_wrong, 0);
    ck_assert_int_gt(score.certain, score.parks / 2);
}

TEST_ROUNDS(among_many_wakers_no_certain_edge_is_wrong, 12)
{
    /* Some serve one semaphore, and the rest answer them on another, with several balls in play. */
    int servers = 1 + _i % 3;
    for (int i = 0; i < MAX_PLAYERS; i++)
        players[i] =
            (struct player){i <= _i / 3 ? STAMP_NOTIFY : TRY, i < servers, i >= servers, 0};
    play(MAX_PLAYERS, (uint64_t)_i);
    struct score score = score_of_model();
    ck_assert_int_eq(score.certain_and_wrong, 0);
    ck_assert_int_gt(score.right, score.parks / 3);
}
