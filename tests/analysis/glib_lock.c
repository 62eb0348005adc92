/* One thread waits for a GMutex, which the other holds while it waits on a condition. */
#include <glib.h>

/* GLib's lock word has this value once a thread is about to sleep on it. */
enum { CONTENDED = 2 };

static GMutex wanted;

static gpointer take(gpointer unused)
{
    g_mutex_lock(&wanted);
    g_mutex_unlock(&wanted);
    return unused;
}

int main(void)
{
    static GMutex other;
    static GCond never;
    g_mutex_lock(&wanted);
    GThread *thread = g_thread_new("taker", take, NULL);
    g_mutex_lock(&other);
    do
        g_cond_wait_until(&never, &other, g_get_monotonic_time() + 20 * G_TIME_SPAN_MILLISECOND);
    while (g_atomic_int_get(&wanted.i[0]) != CONTENDED);
    g_mutex_unlock(&other);
    g_mutex_unlock(&wanted);
    g_thread_join(thread);
    return 0;
}
