/* Passes a turn around three threads, so that each has one true waker: the one before it. The
 * argument names the mechanism. It prints the threads' ids in their order. */
#include <linux/futex.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "preload/program.h"

enum { PLAYERS = 3, ROUNDS = 1000 };

static struct player {
    pthread_mutex_t mutex;
    pthread_cond_t condition;
    sem_t semaphore;
    atomic_int turn;
    int ends[2], event, epoll;
    pid_t tid;
} players[PLAYERS];

static char mechanism;

static void give(struct player *to)
{
    if (mechanism == 'c') {
        pthread_mutex_lock(&to->mutex);
        to->turn = 1;
        pthread_mutex_unlock(&to->mutex);
        pthread_cond_signal(&to->condition);
    } else if (mechanism == 's') {
        sem_post(&to->semaphore);
    } else if (mechanism == 'f') {
        to->turn = 1;
        syscall(SYS_futex, &to->turn, FUTEX_WAKE_PRIVATE, 1);
    } else {
        EXPECT(write(mechanism == 'p' ? to->ends[1] : to->event, &(uint64_t){1}, 8) == 8);
    }
}

static void take(struct player *self)
{
    uint64_t number;
    if (mechanism == 'c') {
        pthread_mutex_lock(&self->mutex);
        while (!atomic_exchange(&self->turn, 0))
            pthread_cond_wait(&self->condition, &self->mutex);
        pthread_mutex_unlock(&self->mutex);
    } else if (mechanism == 's') {
        sem_wait(&self->semaphore);
    } else if (mechanism == 'f') {
        while (!atomic_exchange(&self->turn, 0))
            syscall(SYS_futex, &self->turn, FUTEX_WAIT_PRIVATE, 0, NULL);
    } else {
        EXPECT(mechanism == 'p' || epoll_wait(self->epoll, &(struct epoll_event){0}, 1, -1) == 1);
        EXPECT(read(mechanism == 'p' ? self->ends[0] : self->event, &number, 8) == 8);
    }
}

static void *play(void *argument)
{
    struct player *self = argument;
    self->tid = gettid();
    for (int round = 0; round < ROUNDS; round++) {
        if (round > 0 || self != players)
            take(self);
        give(&players[(self - players + 1) % PLAYERS]);
    }
    return NULL;
}

int main(int count, char **words)
{
    EXPECT(count == 2);
    mechanism = words[1][0]; /* condition, semaphore, futex, pipe or epoll */
    for (struct player *player = players; player < players + PLAYERS; player++) {
        EXPECT(!sem_init(&player->semaphore, 0, 0) && !pipe(player->ends));
        player->event = eventfd(0, 0);
        player->epoll = epoll_create1(0);
        struct epoll_event event = {EPOLLIN, {player}};
        EXPECT(!epoll_ctl(player->epoll, EPOLL_CTL_ADD, player->event, &event));
    }
    pthread_t threads[PLAYERS];
    for (size_t i = 0; i < PLAYERS; i++)
        threads[i] = start_thread(play, &players[i]);
    for (size_t i = 0; i < PLAYERS; i++) {
        pthread_join(threads[i], NULL);
        printf("%d\n", players[i].tid);
    }
    return 0;
}
