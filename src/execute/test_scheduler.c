// Among the requests that fit, the longest starts first, so that it does not run alone at the end.
// Requests of equal width share a queue, which keeps each selection cheap. On a tie, the queue with
// the most remaining work goes first, so that every width stays available to fill gaps.
#include "execute/test_scheduler.h"

constexpr guint NO_OWNER = G_MAXUINT;

typedef struct {
    guint next, end; // in `order`
} WidthQueue;

struct LrTestScheduler {
    const LrSchedulingRequest *requests;
    guint *order;
    GArray *queues;
    guint *node_owners; // by node: the index of a request, or NO_OWNER
    guint node_count, free_node_count;
    guint max_running, running_count;
    bool is_exclusive_running;
};

static guint get_width(const LrSchedulingRequest *request)
{
    return request->is_exclusive ? G_MAXUINT : request->node_count;
}

static int compare_by_width_and_duration(gconstpointer a, gconstpointer b, gpointer data)
{
    const LrSchedulingRequest *requests = data;
    const LrSchedulingRequest *first = &requests[*(const guint *)a],
                              *second = &requests[*(const guint *)b];
    if (get_width(first) != get_width(second))
        return get_width(first) > get_width(second) ? -1 : 1;
    if (first->is_exclusive || first->duration_hint == second->duration_hint)
        return 0;
    return first->duration_hint > second->duration_hint ? -1 : 1;
}

LrTestScheduler *lr_test_scheduler_new(const LrSchedulingRequest *requests, guint count,
                                       guint node_count, guint max_running)
{
    LrTestScheduler *scheduler = g_new(LrTestScheduler, 1);
    *scheduler = (LrTestScheduler){
        .requests = requests,
        .order = g_new(guint, count),
        .queues = g_array_new(false, false, sizeof(WidthQueue)),
        .node_owners = g_new(guint, node_count),
        .node_count = node_count,
        .free_node_count = node_count,
        .max_running = max_running,
    };
    for (guint node = 0; node < node_count; node++)
        scheduler->node_owners[node] = NO_OWNER;
    guint *order = scheduler->order;
    for (guint i = 0; i < count; i++)
        order[i] = i;
    if (max_running > 1)
        g_qsort_with_data(order, (int)count, sizeof *order, compare_by_width_and_duration,
                          (gpointer)requests);

    for (WidthQueue queue = {}; queue.next < count; queue.next = queue.end) {
        guint width = get_width(&requests[order[queue.next]]);
        while (queue.end < count &&
               (max_running == 1 || get_width(&requests[order[queue.end]]) == width))
            queue.end++;
        g_array_append_val(scheduler->queues, queue);
    }
    return scheduler;
}

void lr_test_scheduler_free(LrTestScheduler *scheduler)
{
    g_free(scheduler->order);
    g_array_unref(scheduler->queues);
    g_free(scheduler->node_owners);
    g_free(scheduler);
}

static void assign_nodes(LrTestScheduler *scheduler, guint index, guint *nodes)
{
    const LrSchedulingRequest *request = &scheduler->requests[index];
    for (guint node = 0, assigned = 0; assigned < request->node_count; node++)
        if (scheduler->node_owners[node] == NO_OWNER) {
            scheduler->node_owners[node] = index;
            nodes[assigned++] = node;
        }
    scheduler->free_node_count -= request->node_count;
    scheduler->running_count++;
    scheduler->is_exclusive_running = request->is_exclusive;
}

static const LrSchedulingRequest *get_head(const LrTestScheduler *scheduler,
                                           const WidthQueue *queue)
{
    return &scheduler->requests[scheduler->order[queue->next]];
}

static bool has_priority(const LrTestScheduler *scheduler, const WidthQueue *a, const WidthQueue *b)
{
    const LrSchedulingRequest *first = get_head(scheduler, a), *second = get_head(scheduler, b);
    if (first->duration_hint != second->duration_hint)
        return first->duration_hint > second->duration_hint;
    return (guint64)first->node_count * (a->end - a->next) >
           (guint64)second->node_count * (b->end - b->next);
}

bool lr_test_scheduler_acquire_next(LrTestScheduler *scheduler, guint *index, guint *nodes)
{
    if (scheduler->running_count == scheduler->max_running || scheduler->is_exclusive_running)
        return false;
    WidthQueue *best = nullptr;
    // Exclusive requests form the first queue, so nothing else starts before they finish.
    for (guint i = 0;
         i < scheduler->queues->len && !(best && get_head(scheduler, best)->is_exclusive); i++) {
        WidthQueue *queue = &g_array_index(scheduler->queues, WidthQueue, i);
        if (queue->next < queue->end &&
            get_head(scheduler, queue)->node_count <= scheduler->free_node_count &&
            (!best || has_priority(scheduler, queue, best)))
            best = queue;
    }
    if (!best)
        return false;
    *index = scheduler->order[best->next++];
    assign_nodes(scheduler, *index, nodes);
    return true;
}

void lr_test_scheduler_release(LrTestScheduler *scheduler, guint index)
{
    for (guint node = 0; node < scheduler->node_count; node++)
        if (scheduler->node_owners[node] == index)
            scheduler->node_owners[node] = NO_OWNER;
    scheduler->free_node_count += scheduler->requests[index].node_count;
    scheduler->running_count--;
    scheduler->is_exclusive_running = false;
}
