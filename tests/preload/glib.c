/* Pushes 100 items, with repeats, to a sorted pool, and 10 to a pool that is freed unstarted. */
#include <glib.h>
#include <stdio.h>

static void glib_body(void *item, void *digest)
{
    *(unsigned *)digest = *(unsigned *)digest * 31 + (unsigned)*(int *)item;
}

static int compare(const void *first, const void *second, void *unused)
{
    (void)unused;
    return *(const int *)second - *(const int *)first;
}

int main(void)
{
    static int items[] = {1, 2, 3, 4, 5, 6, 7};
    unsigned digest = 0;
    GThreadPool *pool = g_thread_pool_new(glib_body, &digest, 0, FALSE, NULL);
    g_thread_pool_set_sort_function(pool, compare, NULL);
    for (int i = 0; i < 100; i++)
        g_thread_pool_push(pool, &items[i % 7], NULL);
    g_thread_pool_set_max_threads(pool, 1, NULL);
    g_thread_pool_free(pool, FALSE, TRUE);

    pool = g_thread_pool_new(glib_body, &digest, 0, FALSE, NULL);
    for (int i = 0; i < 10; i++)
        g_thread_pool_push(pool, &items[0], NULL);
    g_thread_pool_free(pool, TRUE, TRUE);
    printf("%u\n", digest);
    return 0;
}
