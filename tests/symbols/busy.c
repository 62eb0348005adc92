/* Usage: busy [PLUGIN]
 * Computes in known functions: on a thread that is older than its recording, in a forked child, and
 * in a plugin, which is this file too. It records itself if BOBBIN_OUTPUT is set. */
#include <bobbin/bobbin.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { BURN_NS = 60000000 };

static long long cpu_time_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

__attribute__((always_inline)) static inline void burn(void)
{
    for (long long end_ns = cpu_time_ns() + BURN_NS; cpu_time_ns() < end_ns;)
        for (volatile int i = 0; i < 200000; i++) {
        }
}

#ifdef PLUGIN
void in_plugin(void)
{
    burn();
}
#else
static pthread_barrier_t started;

static void *in_thread(void *argument)
{
    pthread_barrier_wait(&started);
    burn();
    return argument;
}

__attribute__((noinline)) static void in_child(void)
{
    burn();
    _exit(0);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    pthread_barrier_init(&started, NULL, 2);
    if (pthread_create(&thread, NULL, in_thread, NULL) != 0 ||
        (getenv("BOBBIN_OUTPUT") && bobbin_start(NULL) != 0))
        return 1;
    pthread_barrier_wait(&started);
    pthread_join(thread, NULL);

    if (fork() == 0)
        in_child();
    wait(NULL);

    void *plugin = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (plugin) {
        ((void (*)(void))dlsym(plugin, "in_plugin"))();
        dlclose(plugin);
    }
    return bobbin_stop() != 0;
}
#endif
