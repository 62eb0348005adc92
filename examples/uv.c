/* A libuv program that measures the area of the Mandelbrot set. Each row of the picture is a task,
 * polled on libuv's work queue and again on the loop; a timer's task charts the progress. The lines
 * that name bobbin are all the instrumentation. */
#include <stdatomic.h>
#include <uv.h>

#include "example.h"

enum { ROWS = 2000, COLUMNS = 400, MAX_STEPS = 200, TICK_MS = 5 };

struct row {
    uv_work_t request;
    uint64_t id;
    unsigned number, inside;
};

static uv_timer_t timer;
static unsigned row_count, rows_queued, rows_done;
static unsigned long inside, tasks;
static atomic_ulong polls;
static bool loop_parked;

/* libuv runs callbacks between the prepare and check phases, so the first of them ends the park. */
static void park_loop(uv_prepare_t *unused)
{
    (void)unused;
    loop_parked = true;
    bobbin_park(BOBBIN_PARK_IO, BOBBIN_DEPTH_UNKNOWN);
}

static void unpark_loop(uv_check_t *unused)
{
    (void)unused;
    if (loop_parked)
        bobbin_unpark();
    loop_parked = false;
}

static bool is_inside(double real, double imaginary)
{
    double x = 0, y = 0;
    for (int step = 0; step < MAX_STEPS; step++) {
        double next_x = x * x - y * y + real;
        y = 2 * x * y + imaginary;
        x = next_x;
        if (x * x + y * y > 4)
            return false;
    }
    return true;
}

/* On a thread of the work queue. The picture is 2.5 units wide and high. */
static void draw_row(uv_work_t *request)
{
    static atomic_uint workers;
    static _Thread_local bool known;
    if (!known)
        bobbin_worker(BOBBIN_STR("work queue"), workers++);
    known = true;

    struct row *row = request->data;
    polls++;
    bobbin_poll_start(row->id, BOBBIN_DEPTH_UNKNOWN);
    for (int column = 0; column < COLUMNS; column++)
        row->inside += is_inside(2.5 * column / COLUMNS - 2, 2.5 * row->number / row_count - 1.25);
    bobbin_poll_end(BOBBIN_YIELDED);
}

static void queue_row(uv_loop_t *loop);

/* On the loop. */
static void gather_row(uv_work_t *request, int status)
{
    struct row *row = request->data;
    if (status != 0)
        example_fail(uv_strerror(status));
    unpark_loop(NULL);
    polls++;
    bobbin_poll_start(row->id, BOBBIN_DEPTH_UNKNOWN);
    inside += row->inside;
    rows_done++;
    if (rows_queued < row_count)
        queue_row(request->loop);
    bobbin_poll_end(BOBBIN_DONE);
    free(row);
}

static void queue_row(uv_loop_t *loop)
{
    struct row *row = example_allocate(sizeof *row);
    row->request.data = row;
    row->number = rows_queued++;
    row->id = bobbin_task_id();
    tasks++;
    bobbin_task_spawn(row->id, BOBBIN_STR("row"));
    if (uv_queue_work(loop, &row->request, draw_row, gather_row) != 0)
        example_fail("cannot queue work");
}

static void poll_progress(void)
{
    bool done = rows_done == row_count;
    polls++;
    bobbin_poll_start((uintptr_t)&timer, BOBBIN_DEPTH_UNKNOWN);
    bobbin_counter(BOBBIN_STR("rows done"), rows_done);
    if (done)
        uv_timer_stop(&timer);
    bobbin_poll_end(done ? BOBBIN_DONE : BOBBIN_BLOCKED);
}

static void tick(uv_timer_t *handle)
{
    unpark_loop(NULL);
    bobbin_wake_from((uintptr_t)handle, BOBBIN_STR("timer"));
    poll_progress();
}

int main(int argc, char **argv)
{
    struct example example = example_start(argc, argv);
    char threads[16];
    snprintf(threads, sizeof threads, "%u", example.threads);
    setenv("UV_THREADPOOL_SIZE", threads, 1);
    row_count = ROWS * example.scale;

    uv_loop_t *loop = uv_default_loop();
    if (!loop)
        example_fail("cannot make a loop");
    bobbin_worker(BOBBIN_STR("loop"), 0);
    static uv_prepare_t prepare;
    static uv_check_t check;
    uv_prepare_init(loop, &prepare);
    uv_prepare_start(&prepare, park_loop);
    uv_unref((uv_handle_t *)&prepare);
    uv_check_init(loop, &check);
    uv_check_start(&check, unpark_loop);
    uv_unref((uv_handle_t *)&check);

    uv_timer_init(loop, &timer);
    uv_timer_start(&timer, tick, TICK_MS, TICK_MS);
    tasks++;
    bobbin_task_spawn((uintptr_t)&timer, BOBBIN_STR("progress"));
    poll_progress();

    for (unsigned i = 0; i < 2 * example.threads; i++)
        queue_row(loop);
    uv_run(loop, UV_RUN_DEFAULT);

    printf("The Mandelbrot set has an area of about %.2f\n",
           2.5 * 2.5 * (double)inside / COLUMNS / row_count);
    return example_finish(tasks, polls);
}
