/* Decides what is drawn for each slice, wake, mark and gap, and on which track. */
#include "export/timeline.h"

#include <stdio.h>

#include "codec/kinds.h"
#include "export/details.h"
#include "export/tracks.h"

struct timeline {
    struct bb_job *job;
    const struct bb_input *input;
    const struct bb_painter *painter;
    struct bb_canvas *canvas;
    struct bb_tracks tracks;
    struct bb_details details;
    bool has_threads;
    uint64_t arrows;
    struct bb_map async_lanes; /* by the model's track */
    struct bb_pen name;
};

/* The `user` of a span that has had a part drawn, while it is not running. */
static char in_parts;

#define WORD(name) (&timeline->details.words[BB_WORD_##name])

/* Gets a lane from the tracks, or returns why not. */
#define LANE(variable, call)           \
    struct bb_lane *variable = (call); \
    if (BB_UNLIKELY(!(variable)))      \
    return timeline->tracks.error

static bool excluded(const struct timeline *timeline, const struct bobbin_text *category)
{
    return timeline->job->config.excluded_count && bb_job_excludes(timeline->job, category);
}

static bool shows(const struct timeline *timeline, int64_t time_ns)
{
    return bb_input_shows(timeline->input, time_ns, time_ns);
}

static struct bb_open_bar *innermost(const struct bb_lane *lane)
{
    return lane->open.count ? &lane->open.items[lane->open.count - 1] : NULL;
}

static int open_bar(struct bb_lane *lane, const struct bobbin_slice *slice, int64_t start_ns)
{
    if (lane->open.count == lane->open_made) {
        BB_TRY(bb_vector_push(&lane->open, (struct bb_open_bar){0}));
        lane->open_made++;
    } else {
        lane->open.count++;
    }
    struct bb_open_bar *open = innermost(lane);
    open->start_ns = start_ns;
    open->slice = slice;
    open->arrow_count = 0;
    open->held.count = 0;
    if (open->held.capacity > 4 * BB_KIB)
        bb_vector_free(&open->held);
    return 0;
}

/* Passes on what a bar holds, when the bar itself is not to be drawn around it. */
static void release_held(struct timeline *timeline, const struct bb_lane *lane,
                         const struct bb_open_bar *open)
{
    size_t place = (size_t)(open - lane->open.items);
    bb_pen_join(place ? &lane->open.items[place - 1].held : timeline->canvas->out, &open->held);
}

/* Clips a bar that shows, and draws it with the details gathered so far. */
static int draw_bar(struct timeline *timeline, struct bb_lane *lane, struct bb_bar *bar,
                    int64_t start_ns, int64_t end_ns)
{
    const struct bb_input *input = timeline->input;
    if (start_ns < input->from_ns || end_ns > input->to_ns)
        bb_details_add_count(&timeline->details, BB_WORD_UNCLIPPED_NS,
                             (uint64_t)end_ns - (uint64_t)start_ns);
    bar->track = &lane->track;
    bar->start_ns = bb_input_clip(input, start_ns);
    bar->end_ns = bb_input_clip(input, BB_MAX(start_ns, end_ns));
    bar->args = bb_details_list(&timeline->details);
    bar->parent = innermost(lane);
    bar->tied = bar->parent && bb_input_clip(input, bar->parent->start_ns) == bar->start_ns;
    BB_TRY(timeline->painter->bar(timeline->canvas, bar));
    return bb_output_drain(&timeline->job->output);
}

static int draw_slice(struct timeline *timeline, struct bb_lane *lane, struct bb_bar *bar)
{
    const struct bobbin_slice *slice = bar->slice;
    LANE(home, bb_tracks_thread(&timeline->tracks, slice->thread));
    BB_TRY(bb_details_begin(&timeline->details, slice->thread, slice->args));
    BB_TRY(bb_details_add_slice(&timeline->details, slice));
    bar->home = &home->track;
    bar->name = slice->name;
    bar->category = slice->category;
    return draw_bar(timeline, lane, bar, slice->start_ns, slice->end_ns);
}

/* Draws a whole slice on any lane of its name that has room for it. */
static int draw_apart(struct timeline *timeline, const struct bobbin_slice *slice,
                      enum bb_bar_kind kind)
{
    if (!bb_input_shows(timeline->input, slice->start_ns, slice->end_ns))
        return 0;
    LANE(home, bb_tracks_thread(&timeline->tracks, slice->thread));
    LANE(lane,
         bb_tracks_borrow(&timeline->tracks, home->track.process, slice->name, slice->start_ns));
    lane->end_ns = slice->end_ns;
    BB_TRY(draw_slice(timeline, lane, &(struct bb_bar){.kind = kind, .slice = slice}));
    return bb_tracks_give_back(lane);
}

static void place_dot(struct timeline *timeline, struct bb_lane *lane, struct bb_dot *dot,
                      int64_t time_ns)
{
    struct bb_open_bar *parent = innermost(lane);
    dot->track = &lane->track;
    dot->time_ns = bb_input_clip(timeline->input, time_ns);
    bool tied = parent && bb_input_clip(timeline->input, parent->start_ns) == dot->time_ns;
    dot->pen = tied ? &parent->held : timeline->canvas->out;
}

/* Draws a dot with the details gathered so far. An arrow's tail is never held back, so that it
 * stays ahead of its head. */
static int draw_dot(struct timeline *timeline, struct bb_lane *lane, struct bb_dot *dot,
                    int64_t time_ns)
{
    place_dot(timeline, lane, dot, time_ns);
    if (dot->arrow.id && !dot->arrow.is_head)
        dot->pen = timeline->canvas->out;
    dot->args = bb_details_list(&timeline->details);
    BB_TRY(timeline->painter->dot(timeline->canvas, dot));
    return bb_output_drain(&timeline->job->output);
}

static int settle_counter(struct timeline *timeline, struct bb_lane *lane)
{
    if (!lane->owes_value)
        return 0;
    lane->owes_value = false;
    return timeline->painter->counter(timeline->canvas, &lane->track, timeline->job->from_ns,
                                      lane->value);
}

static int set_counter(struct timeline *timeline, struct bb_lane *lane, int64_t time_ns,
                       struct bobbin_item value)
{
    if (time_ns > timeline->input->to_ns)
        return 0;
    if (time_ns > timeline->input->from_ns)
        BB_TRY(settle_counter(timeline, lane));
    lane->value = value;
    lane->owes_value = time_ns < timeline->input->from_ns;
    if (lane->owes_value)
        return 0;
    lane->end_ns = BB_MAX(lane->end_ns, time_ns); /* an end that a loss forced is dated back */
    BB_TRY(timeline->painter->counter(timeline->canvas, &lane->track,
                                      bb_input_clip(timeline->input, lane->end_ns), value));
    return bb_output_drain(&timeline->job->output);
}

static int note_queue_depth(struct timeline *timeline, struct bb_lane *thread,
                            const struct bobbin_slice *slice)
{
    uint64_t depth =
        slice->kind == BOBBIN_SLICE_POLL ? slice->as.poll.queue_depth : slice->as.park.queue_depth;
    if (depth > INT64_MAX ||
        (thread->queue_depth && thread->queue_depth->value.value.u64 == depth) ||
        !timeline->painter->counter || excluded(timeline, WORD(QUEUE)))
        return 0;
    if (!thread->queue_depth) {
        LANE(made, bb_tracks_child(&timeline->tracks, &thread->track, BB_TRACK_COUNTER,
                                   WORD(QUEUE_DEPTH)));
        thread->queue_depth = made;
    }
    return set_counter(timeline, thread->queue_depth, slice->start_ns,
                       (struct bobbin_item){BOBBIN_I64, {.u64 = depth}});
}

/* A name of two parts, which lasts until the next. */
static struct bobbin_text join(struct timeline *timeline, const struct bobbin_text *start,
                               const char *end)
{
    timeline->name.count = 0;
    bb_pen_bytes(&timeline->name, start->data, start->length);
    bb_pen_put(&timeline->name, end);
    return bb_pen_text(&timeline->name);
}

static int note_work(struct timeline *timeline, const struct bobbin_slice *slice)
{
    if (!timeline->painter->counter || excluded(timeline, WORD(WORK)))
        return 0;
    const struct bobbin_text *unit = slice->as.span.work_unit;
    struct bobbin_text name = join(timeline, unit ? unit : WORD(WORK), " total");
    LANE(thread, bb_tracks_thread(&timeline->tracks,
                                  slice->end_thread ? slice->end_thread : slice->thread));
    LANE(lane, bb_tracks_child(&timeline->tracks, &thread->track, BB_TRACK_COUNTER, &name));
    double total = lane->value.value.f64 + slice->as.span.work;
    return set_counter(timeline, lane, slice->end_ns,
                       (struct bobbin_item){BOBBIN_F64, {.f64 = total}});
}

/* Draws the tail of the arrow for a wake that took effect at time_ns, and sets its head. */
static int draw_wake(struct timeline *timeline, const struct bobbin_slice *slice, int64_t time_ns,
                     struct bb_arrow_end *head)
{
    const struct bobbin_wake_edge *wake = &slice->wake;
    const struct bobbin_text *word = wake->cause == BOBBIN_WAKE_SPAWN ? WORD(SPAWN) : WORD(WAKE);
    int64_t tail_ns = BB_MIN(wake->time_ns, time_ns);
    if (wake->cause == BOBBIN_WAKE_NONE || wake->cause == BOBBIN_WAKE_YIELD || !wake->thread ||
        !timeline->painter->draws_arrows || !shows(timeline, tail_ns) ||
        !shows(timeline, time_ns) || excluded(timeline, word))
        return 0;
    LANE(waker, bb_tracks_thread(&timeline->tracks, wake->thread));
    BB_TRY(bb_details_begin(&timeline->details, wake->thread, NULL));
    if (slice->kind == BOBBIN_SLICE_POLL && slice->task)
        bb_details_add_count(&timeline->details, BB_WORD_TASK, slice->task->id);
    bb_details_add_text(&timeline->details, BB_WORD_SOURCE, wake->source);
    bb_details_add_flag(&timeline->details, BB_WORD_GUESS, wake->guess);
    *head = (struct bb_arrow_end){++timeline->arrows, true, word, word};
    struct bb_dot dot = {.home = &waker->track,
                         .name = word,
                         .category = word,
                         .arrow = {head->id, false, word, word}};
    return draw_dot(timeline, waker, &dot, tail_ns);
}

static int draw_unpark(struct timeline *timeline, struct bb_lane *lane,
                       const struct bobbin_slice *park)
{
    struct bb_dot dot = {.home = &lane->track, .name = WORD(WOKEN), .category = WORD(WAKE)};
    BB_TRY(draw_wake(timeline, park, park->end_ns, &dot.arrow));
    if (!dot.arrow.id)
        return 0;
    BB_TRY(bb_details_begin(&timeline->details, NULL, NULL));
    return draw_dot(timeline, lane, &dot, park->end_ns);
}

static struct bb_lane *lane_of_run(struct timeline *timeline, const struct bobbin_run *run)
{
    struct bb_lane *thread = bb_tracks_thread(&timeline->tracks, run->thread);
    if (BB_LIKELY(!run->lane) || !thread)
        return thread;
    char text[32];
    int length = snprintf(text, sizeof text, "overlap %u", run->lane);
    return bb_tracks_child(&timeline->tracks, &thread->track, BB_TRACK_SIDE,
                           &(struct bobbin_text){text, (size_t)length, 0});
}

static int on_run_begin(void *context, const struct bobbin_run *run)
{
    struct timeline *timeline = context;
    struct bobbin_slice *slice = run->slice;
    if (slice->kind != BOBBIN_SLICE_SPAN && !run->resumed) {
        LANE(thread, bb_tracks_thread(&timeline->tracks, run->thread));
        BB_TRY(note_queue_depth(timeline, thread, slice));
    }
    if (excluded(timeline, slice->category))
        return 0;
    LANE(lane, lane_of_run(timeline, run));
    slice->user = lane;
    return open_bar(lane, slice, run->start_ns);
}

static int draw_part(struct timeline *timeline, struct bb_lane *lane, struct bb_bar *bar,
                     const struct bobbin_run *run)
{
    LANE(home, bb_tracks_thread(&timeline->tracks, run->thread));
    struct bobbin_text name = join(timeline, run->slice->name, " (part)");
    BB_TRY(bb_details_begin(&timeline->details, NULL, NULL));
    if (run->slice->task)
        bb_details_add_count(&timeline->details, BB_WORD_TASK, run->slice->task->id);
    bar->kind = BB_BAR_PART;
    bar->home = &home->track;
    bar->name = &name;
    bar->category = run->slice->category;
    return draw_bar(timeline, lane, bar, run->start_ns, run->end_ns);
}

static int on_run_end(void *context, const struct bobbin_run *run)
{
    struct timeline *timeline = context;
    struct bobbin_slice *slice = run->slice;
    struct bb_lane *lane = slice->user;
    if (!lane)
        return 0;
    bool is_part = run->resumed || run->suspended;
    slice->user = is_part ? &in_parts : NULL;
    struct bb_bar bar = {.slice = slice, .open = &lane->open.items[--lane->open.count]};
    if (!bb_input_shows(timeline->input, run->start_ns, run->end_ns)) {
        release_held(timeline, lane, bar.open);
        return 0;
    }
    if (slice->kind == BOBBIN_SLICE_POLL && !run->resumed)
        BB_TRY(draw_wake(timeline, slice, run->start_ns, &bar.arrow));
    BB_TRY(is_part ? draw_part(timeline, lane, &bar, run) : draw_slice(timeline, lane, &bar));
    return slice->kind == BOBBIN_SLICE_PARK && !run->suspended ? draw_unpark(timeline, lane, slice)
                                                               : 0;
}

static int on_slice_begin(void *context, struct bobbin_slice *slice)
{
    struct timeline *timeline = context;
    if (slice->kind != BOBBIN_SLICE_ASYNC || excluded(timeline, slice->category))
        return 0;
    slice->user = bb_map_get_pointer(&timeline->async_lanes, slice->as.async.track, 0);
    if (!slice->user) {
        LANE(home, bb_tracks_thread(&timeline->tracks, slice->thread));
        LANE(lane, bb_tracks_borrow(&timeline->tracks, home->track.process, slice->name,
                                    slice->start_ns));
        BB_TRY(bb_map_put_pointer(&timeline->async_lanes, slice->as.async.track, 0,
                                  slice->user = lane));
    }
    return open_bar(slice->user, slice, slice->start_ns);
}

static int end_async(struct timeline *timeline, const struct bobbin_slice *slice)
{
    struct bb_lane *lane = slice->user;
    struct bb_open_bar *last = innermost(lane), *open = last;
    while (open->slice != slice)
        open--;
    lane->open.count--;
    bool nests = open == last && slice->end_ns >= lane->end_ns;
    if (nests && bb_input_shows(timeline->input, slice->start_ns, slice->end_ns)) {
        lane->end_ns = slice->end_ns;
        BB_TRY(draw_slice(timeline, lane, &(struct bb_bar){.slice = slice, .open = open}));
    } else {
        release_held(timeline, lane, open);
        struct bb_open_bar spare = *open;
        memmove(open, open + 1, (size_t)(last - open) * sizeof *open);
        *last = spare;
        BB_TRY(draw_apart(timeline, slice, BB_BAR_SLICE));
    }
    if (lane->open.count)
        return 0;
    bb_map_remove(&timeline->async_lanes, slice->as.async.track, 0);
    return bb_tracks_give_back(lane);
}

static int on_slice_end(void *context, struct bobbin_slice *slice)
{
    struct timeline *timeline = context;
    if (slice->kind == BOBBIN_SLICE_ASYNC)
        return slice->user ? end_async(timeline, slice) : 0;
    if (slice->user == &in_parts)
        BB_TRY(draw_apart(timeline, slice, BB_BAR_JOINED));
    bool has_work = slice->kind == BOBBIN_SLICE_SPAN && slice->flags & BOBBIN_HAS_WORK;
    return has_work && !excluded(timeline, slice->category) ? note_work(timeline, slice) : 0;
}

static int draw_sample(struct timeline *timeline, struct bb_lane *thread,
                       const struct bobbin_mark *mark)
{
    if (!timeline->painter->sample || excluded(timeline, WORD(SAMPLE)))
        return 0;
    bool off_cpu = mark->event->present & BB_HAS(BB_SAMPLE_PERIOD) && !mark->period_ns;
    int call = bb_calls_add(&timeline->canvas->calls, timeline->input->model,
                            mark->thread ? mark->thread->process : NULL, mark->stack, off_cpu);
    BB_TRY(call);
    struct bb_sample sample = {&thread->track, bb_input_clip(timeline->input, mark->time_ns),
                               mark->period_ns, (uint32_t)call};
    BB_TRY(timeline->painter->sample(timeline->canvas, &sample));
    return bb_output_drain(&timeline->job->output);
}

static int draw_counter(struct timeline *timeline, struct bb_lane *thread,
                        const struct bobbin_mark *mark)
{
    if (!timeline->painter->counter)
        return 0;
    LANE(lane,
         bb_tracks_child(&timeline->tracks, thread->track.process, BB_TRACK_COUNTER, mark->name));
    bool is_whole = mark->event->schema->kind == BOBBIN_KIND_COUNTER;
    struct bobbin_item value = {is_whole ? BOBBIN_I64 : BOBBIN_F64,
                                mark->event->values[BB_COUNTER_VALUE]};
    return set_counter(timeline, lane, mark->time_ns, value);
}

static int on_mark(void *context, const struct bobbin_mark *mark)
{
    struct timeline *timeline = context;
    const struct bobbin_text *category =
        mark->kind == BOBBIN_MARK_TRIGGER ? WORD(TRIGGER) : mark->category;
    if (excluded(timeline, category))
        return 0;
    LANE(lane, bb_tracks_thread(&timeline->tracks, mark->thread));
    if (mark->kind == BOBBIN_MARK_COUNTER)
        return draw_counter(timeline, lane, mark);
    if (!shows(timeline, mark->time_ns))
        return 0;
    if (mark->kind == BOBBIN_MARK_SAMPLE)
        return draw_sample(timeline, lane, mark);
    if (!timeline->painter->dot)
        return 0;

    struct bb_dot dot = {.home = &lane->track, .name = mark->name, .category = category};
    if (mark->kind == BOBBIN_MARK_INSTANT && mark->scope <= BOBBIN_SCOPE_GLOBAL)
        dot.scope = mark->scope;
    if (mark->kind == BOBBIN_MARK_ASYNC_INSTANT && mark->slice && mark->slice->user &&
        mark->slice->kind == BOBBIN_SLICE_ASYNC)
        lane = mark->slice->user;
    BB_TRY(bb_details_begin(&timeline->details, mark->thread, mark->args));
    return draw_dot(timeline, lane, &dot, mark->time_ns);
}

/* Both ends of a flow's arrow work out its id from its tail, so that nothing need be kept. */
static uint64_t flow_arrow_id(const struct timeline *timeline, uint64_t flow, int64_t tail_ns,
                              uint64_t tail_slice)
{
    uint64_t words[] = {timeline->input->index, flow, (uint64_t)tail_ns, tail_slice};
    return bb_hash(words, sizeof words) >> 2 | UINT64_C(1) << 62;
}

static int draw_flow_end(struct timeline *timeline, const struct bobbin_flow *flow, uint64_t id,
                         bool is_head)
{
    LANE(thread, bb_tracks_thread(&timeline->tracks, flow->thread));
    const struct bobbin_slice *slice = flow->slice;
    bool is_drawn =
        slice && slice->user && slice->user != &in_parts && slice->kind != BOBBIN_SLICE_ASYNC;
    struct bb_lane *lane = is_drawn ? slice->user : thread;
    struct bb_dot dot = {.home = &thread->track,
                         .name = flow->name,
                         .category = flow->category,
                         .arrow = {id, is_head, flow->name, flow->category}};
    struct bb_open_bar *open = innermost(lane);
    if (!open || open->arrow_count == BB_MAX_BAR_ARROWS) {
        BB_TRY(bb_details_begin(&timeline->details, NULL, NULL));
        return draw_dot(timeline, lane, &dot, flow->time_ns);
    }
    open->arrows[open->arrow_count].id = id;
    open->arrows[open->arrow_count++].is_head = is_head;
    place_dot(timeline, lane, &dot, flow->time_ns);
    return timeline->painter->arrow ? timeline->painter->arrow(timeline->canvas, &dot) : 0;
}

static int on_flow(void *context, const struct bobbin_flow *flow)
{
    struct timeline *timeline = context;
    if (!shows(timeline, flow->time_ns) || excluded(timeline, flow->category))
        return 0;
    if (flow->from_thread && shows(timeline, flow->from_ns))
        BB_TRY(draw_flow_end(timeline, flow,
                             flow_arrow_id(timeline, flow->number, flow->from_ns, flow->from_slice),
                             true));
    if (flow->kind == BOBBIN_KIND_FLOW_END)
        return 0;
    uint64_t slice = flow->slice ? flow->slice->number : 0;
    return draw_flow_end(timeline, flow,
                         flow_arrow_id(timeline, flow->number, flow->time_ns, slice), false);
}

/* For a lane whose bars follow one another. */
static int draw_next(struct timeline *timeline, struct bb_lane *lane, struct bb_bar *bar,
                     int64_t start_ns, int64_t end_ns)
{
    start_ns = BB_MAX(start_ns, lane->end_ns);
    lane->end_ns = BB_MAX(start_ns, end_ns);
    return draw_bar(timeline, lane, bar, start_ns, lane->end_ns);
}

static int on_gap(void *context, const struct bobbin_gap *gap)
{
    struct timeline *timeline = context;
    if (gap->end_ns < timeline->input->from_ns || gap->start_ns > timeline->input->to_ns)
        return 0;
    const struct bb_lane *process = gap->process && !gap->thread ? gap->process->user : NULL;
    LANE(home, process ? process->first_thread : bb_tracks_thread(&timeline->tracks, gap->thread));
    struct bb_bar bar = {.kind = BB_BAR_GAP,
                         .home = &home->track,
                         .category = WORD(LOST),
                         .name = gap->paused ? WORD(PAUSED) : WORD(LOST_EVENTS)};
    LANE(lane, bb_tracks_child(&timeline->tracks, bar.home, BB_TRACK_SIDE, bar.name));
    BB_TRY(bb_details_begin(&timeline->details, NULL, NULL));
    if (!gap->paused) {
        bb_details_add_count(&timeline->details, BB_WORD_COUNT, gap->count);
        bb_details_add_choice(&timeline->details, BB_WORD_CAUSE, gap->cause, BB_WORD_RING_FULL,
                              BB_WORD_KERNEL);
    }
    return draw_next(timeline, lane, &bar, gap->start_ns, gap->end_ns);
}

static int on_thread_state(void *context, const struct bobbin_interval *interval)
{
    struct timeline *timeline = context;
    bool preempted = interval->state == BOBBIN_THREAD_PREEMPTED;
    if ((!preempted && interval->state != BOBBIN_THREAD_OFF_CPU) ||
        !bb_input_shows(timeline->input, interval->start_ns, interval->end_ns))
        return 0;
    LANE(home, bb_tracks_thread(&timeline->tracks, interval->thread));
    LANE(lane, bb_tracks_child(&timeline->tracks, &home->track, BB_TRACK_SIDE, WORD(KERNEL)));
    BB_TRY(bb_details_begin(&timeline->details, NULL, NULL));
    struct bb_bar bar = {.kind = BB_BAR_STATE,
                         .home = &home->track,
                         .category = WORD(SCHED),
                         .name = preempted ? WORD(PREEMPTED) : WORD(OFF_CPU)};
    return draw_next(timeline, lane, &bar, interval->start_ns, interval->end_ns);
}

static int on_task_state(void *context, const struct bobbin_interval *interval)
{
    struct timeline *timeline = context;
    if (!bb_input_shows(timeline->input, interval->start_ns, interval->end_ns))
        return 0;
    LANE(lane, bb_tracks_task(&timeline->tracks, interval->task));
    BB_TRY(bb_details_begin(&timeline->details, NULL, NULL));
    bb_details_add_count(&timeline->details, BB_WORD_TASK, interval->task->id);
    struct bb_bar bar = {.kind = BB_BAR_STATE,
                         .home = &lane->track,
                         .category = WORD(TASK),
                         .name = WORD(RUNNING) + BB_MIN(interval->state, BOBBIN_TASK_UNKNOWN)};
    return draw_next(timeline, lane, &bar, interval->start_ns, interval->end_ns);
}

static int on_task_end(void *context, struct bobbin_model_task *task)
{
    struct timeline *timeline = context;
    bb_tracks_end_task(&timeline->tracks, task);
    return 0;
}

static int on_event(void *context, const struct bobbin_event *event,
                    struct bobbin_model_thread *thread)
{
    (void)event, (void)thread;
    struct timeline *timeline = context;
    bb_job_count_event(timeline->job);
    if (BB_LIKELY(timeline->has_threads))
        return 0;
    timeline->has_threads = true;
    return bb_tracks_add_threads(&timeline->tracks, timeline->input->model);
}

static int paint_input(struct timeline *timeline, const struct bb_input *input)
{
    bool task_tracks = timeline->job->config.flags & BOBBIN_EXPORT_TASK_TRACKS;
    bool switches = input->summary.switches && !excluded(timeline, WORD(SCHED));
    struct bobbin_observer observer = {
        .size = sizeof observer,
        .context = timeline,
        .event = on_event,
        .thread_state = switches ? on_thread_state : NULL,
        .task_state = task_tracks ? on_task_state : NULL,
        .task_end = task_tracks ? on_task_end : NULL,
        .slice_begin = on_slice_begin,
        .slice_end = on_slice_end,
        .run_begin = on_run_begin,
        .run_end = on_run_end,
        .mark = on_mark,
        .flow = timeline->painter->draws_arrows ? on_flow : NULL,
        .gap = on_gap,
    };
    size_t first_lane = timeline->tracks.lanes.count;
    timeline->input = input;
    timeline->details.model = input->model;
    timeline->has_threads = false;
    timeline->tracks.recording = NULL;
    BB_TRY(bobbin_model_run(input->model, &observer));
    for (size_t i = first_lane; i < timeline->tracks.lanes.count; i++)
        if (input->from_ns <= input->summary.end_ns)
            BB_TRY(settle_counter(timeline, timeline->tracks.lanes.items[i]));
    return bb_pen_check(&timeline->name);
}

static int paint(struct timeline *timeline)
{
    struct bb_job *job = timeline->job;
    const struct bb_painter *painter = timeline->painter;
    BB_TRY(bb_job_survey(job));
    if (painter->begin)
        BB_TRY(painter->begin(timeline->canvas));
    for (bb_job_begin_pass(job, 1); job->reading < job->config.input_count; job->reading++)
        BB_TRY(paint_input(timeline, &job->inputs[job->reading]));
    if (!timeline->tracks.made && !bb_tracks_recording(&timeline->tracks))
        return timeline->tracks.error; /* viewers refuse a file with no thread */
    return painter->finish ? painter->finish(timeline->canvas) : 0;
}

int bb_timeline_paint(struct bb_job *job, const struct bb_painter *painter)
{
    struct bb_canvas *canvas = calloc(1, painter->canvas_bytes);
    if (!canvas)
        return bb_fail_memory();
    *canvas = (struct bb_canvas){.job = job, .out = &job->output.pen};
    struct timeline timeline = {.job = job,
                                .painter = painter,
                                .canvas = canvas,
                                .tracks = {.painter = painter, .canvas = canvas}};
    bb_details_init(&timeline.details);

    int result = paint(&timeline);
    if (painter->release)
        painter->release(canvas);
    bb_calls_free(&canvas->calls);
    free(canvas);
    bb_tracks_free(&timeline.tracks);
    bb_details_free(&timeline.details);
    bb_map_free(&timeline.async_lanes);
    bb_vector_free(&timeline.name);
    return result;
}
