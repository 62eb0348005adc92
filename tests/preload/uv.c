/* Queues 100 pieces of work on libuv, and cancels one of them. */
#include <uv.h>

#include "preload/program.h"

static uv_sem_t gate;
static int finished, cancelled;

static void uv_body(uv_work_t *request)
{
    uv_sem_wait(&gate);
    uv_sem_post(&gate);
    ++*(int *)request->data;
}

static void after(uv_work_t *request, int status)
{
    finished += *(int *)request->data;
    cancelled += status == UV_ECANCELED;
}

int main(void)
{
    static uv_work_t requests[100];
    static int runs[100];
    uv_sem_init(&gate, 0);
    for (int i = 0; i < 100; i++) {
        requests[i].data = &runs[i];
        EXPECT(!uv_queue_work(uv_default_loop(), &requests[i], uv_body, i ? after : NULL));
    }
    EXPECT(!uv_cancel((uv_req_t *)&requests[99]));
    uv_sem_post(&gate);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    printf("%d %d\n", finished, cancelled);
    return 0;
}
