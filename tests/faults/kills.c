/* Kills recording programs, their flushers and their recoveries at random moments. Each time, every
 * event whose hook had returned must be in the trace, once, whole and in order.
 *
 *     kills ROUNDS SEED       needs `bobbin` on the PATH
 */
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arena/arena.h"
#include "faults/verdict.h"

enum { THREADS = 4 };

/* Shared with the victim through a file. */
static struct tally {
    _Atomic pid_t pid;
    _Atomic pid_t flusher_pid;
    _Atomic uint64_t returned[THREADS];
} * tally;

static uint64_t seen[THREADS];
static uint64_t seed;

static void map_tally(void)
{
    int fd = open("tally", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(fd >= 0 && ftruncate(fd, sizeof *tally) == 0);
    tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(tally != MAP_FAILED);
}

static void *write_for_ever(void *argument)
{
    _Atomic uint64_t *returned = argument;
    for (uint64_t number = 1;; number++) {
        bobbin_poll_start(number, seal((uint64_t)(returned - tally->returned), number));
        atomic_store_explicit(returned, number, memory_order_release);
        if (number >= 200000) /* a killer that is slow to come must not outrun the budget */
            usleep(100);
    }
    return NULL;
}

static int be_victim(void)
{
    const char *arena_path = getenv("BOBBIN_ARENA");
    struct bb_arena_header *header = arena_path ? mmap(NULL, sizeof *header, PROT_READ, MAP_SHARED,
                                                       open(arena_path, O_RDONLY), 0)
                                                : NULL;
    REQUIRE(header != MAP_FAILED && bobbin_start(NULL) == 0);
    tally->flusher_pid = header ? header->flusher_pid : 0;
    tally->pid = getpid();
    for (int i = 1; i < THREADS; i++) {
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, write_for_ever, &tally->returned[i]) == 0);
    }
    write_for_ever(&tally->returned[0]);
    return 0;
}

static uint64_t pick(uint64_t choices)
{
    return (seal(0, ++seed) >> 24) % choices;
}

static pid_t spawn(const char *const *words)
{
    pid_t pid = fork();
    if (pid == 0) {
        int log = open("log", O_WRONLY | O_CREAT | O_APPEND, 0600);
        dup2(log, STDOUT_FILENO);
        dup2(log, STDERR_FILENO);
        execvp(words[0], (char *const *)words);
        _exit(127);
    }
    REQUIRE(pid > 0);
    return pid;
}

static int await(pid_t pid)
{
    int status = 0;
    REQUIRE(waitpid(pid, &status, 0) == pid);
    return status;
}

static int check_event(void *unused, const struct bobbin_event *event)
{
    (void)unused;
    REQUIRE(event->schema->kind != BOBBIN_KIND_LOST);
    if (event->schema->kind != BOBBIN_KIND_POLL_START)
        return 0;
    uint64_t thread = event->values[1].u64 & 0xff;
    REQUIRE(thread < THREADS && event->values[0].u64 == ++seen[thread]);
    REQUIRE(event->values[1].u64 == seal(thread, seen[thread]));
    return 0;
}

static void choose_settings(void)
{
    setenv("BOBBIN_ON_FULL", "wait", 1);
    setenv("BOBBIN_RING_SIZE", (const char *[]){"16K", "256K", "2M"}[pick(3)], 1);
    setenv("BOBBIN_CLOCK", pick(4) ? "auto" : "monotonic", 1);
    setenv("BOBBIN_FLUSHERS", pick(4) ? "1" : "2", 1);
    setenv("BOBBIN_KEEP", pick(3) ? "" : "16M", 1);
    setenv("GLIBC_TUNABLES", pick(4) ? "" : "glibc.pthread.rseq=0", 1);
}

static void recover(void)
{
    const char *const words[] = {"bobbin", "recover", "trace.bobbin", NULL};
    while (pick(2)) {
        pid_t pid = spawn(words);
        usleep((useconds_t)pick(12000));
        kill(pid, SIGKILL);
        await(pid);
    }
    REQUIRE(await(spawn(words)) == 0);
}

static uint64_t play_round(const char *program)
{
    const char *const words[] = {"bobbin", "record", "--no-shim", "--", program, "victim", NULL};
    bool under_record = pick(3) == 0;
    REQUIRE(await(spawn((const char *[]){"rm", "-rf", "trace.bobbin", "log", NULL})) == 0);
    memset(tally, 0, sizeof *tally);
    memset(seen, 0, sizeof seen);
    choose_settings();
    pid_t pid = spawn(under_record ? words : words + 4);
    while (!tally->pid) {
        REQUIRE(waitpid(pid, NULL, WNOHANG) == 0);
        usleep(100);
    }
    usleep((useconds_t)pick(30000));
    kill(tally->pid, SIGKILL);
    if (under_record && pick(2)) /* it is in the middle of a pass, or of the last ones */
        kill(tally->flusher_pid, SIGKILL);
    int status = await(pid);
    REQUIRE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    if (!under_record)
        recover();
    visit_whole("trace.bobbin", check_event);
    uint64_t total = 0;
    for (int i = 0; i < THREADS; i++) { /* one more hook may have been about to return */
        REQUIRE(seen[i] == tally->returned[i] || seen[i] == tally->returned[i] + 1);
        total += seen[i];
    }
    return total;
}

int main(int argc, char **argv)
{
    map_tally();
    if (argc == 2 && strcmp(argv[1], "victim") == 0)
        return be_victim();
    REQUIRE(argc == 3);
    uint64_t rounds = strtoull(argv[1], NULL, 10);
    uint64_t total = 0;
    seed = strtoull(argv[2], NULL, 10) << 32;
    for (uint64_t round = 0; round < rounds; round++)
        total += play_round(argv[0]);
    printf("%" PRIu64 " kills, %" PRIu64 " events: none lost, torn or repeated\n", rounds, total);
    return 0;
}
