#include "isolation/fabric/search.h"

#include "isolation/fabric/retests.h"
#include "model/fabric/pair_schedule.h"

#include <math.h>

constexpr int MAX_STEPS = 48;
// Without one measurement by then, the setup is at fault.
constexpr int MAX_STEPS_WITHOUT_RESULT = 4;
constexpr int MAX_ABORTS = 12;
// Launches that a path between working nodes aborts would do so again.
constexpr int MAX_HUNG_PAIR_ABORTS = 3;
constexpr int MAX_SETUP_FAILURES = 2;
// After this many aborts that name no node, every node is retested in a pair of its own.
constexpr int UNEXPLAINED_ABORT_THRESHOLD = 2;
constexpr int UNCONFIRMED_NIC_THRESHOLD = 2;

LrFabricSearch *lr_fabric_search_new(const LrValidationSpec *validation, const LrStageSpec *spec,
                                     const LrInventory *inventory, const GPtrArray *nodes)
{
    LrFabricLayout *layout = lr_fabric_layout_new(validation, spec, inventory, nodes);
    LrFabricSearch *search = g_new(LrFabricSearch, 1);
    *search = (LrFabricSearch){
        .validation = validation,
        .stage = spec->name,
        .layout = layout,
        .criteria = {.min_gbs = NAN, .slow_below = validation->slow_below},
        .quarantine = lr_quarantine_new(nodes->len),
        .tests = g_ptr_array_new(),
        .matrices = g_ptr_array_new_with_free_func((GDestroyNotify)lr_fabric_matrix_free),
        .unconfirmed_counts = g_new0(guint8, nodes->len * layout->rail_count),
    };
    for (guint rail = 0; rail < layout->rail_count; rail++)
        g_ptr_array_add(search->matrices,
                        lr_fabric_matrix_new(spec->name,
                                             lr_fabric_layout_get_rail_name(layout, rail),
                                             layout->nodes, search->tests));
    return search;
}

void lr_fabric_search_free(LrFabricSearch *search)
{
    lr_fabric_layout_free(search->layout);
    lr_quarantine_free(search->quarantine);
    g_ptr_array_unref(search->tests);
    g_ptr_array_unref(search->matrices);
    g_free(search->unconfirmed_counts);
    g_free(search);
}

bool lr_fabric_search_is_nic_unconfirmed(const LrFabricSearch *search, guint node, guint rail)
{
    return search->unconfirmed_counts[node * search->layout->rail_count + rail] >=
           UNCONFIRMED_NIC_THRESHOLD;
}

// Returns, by job index and rail, whether the results of that rank count.
static bool *confirm_nics(const LrFabricSearch *search, const LrFabricLaunch *launch)
{
    guint rail_count = search->layout->rail_count;
    bool *is_confirmed = g_new(bool, launch->nodes->len *rail_count);
    for (guint i = 0; i < launch->nodes->len * rail_count; i++)
        is_confirmed[i] = !search->layout->has_named_nics;
    LR_FOREACH (LrPairLog, log, launch->logs)
        LR_FOREACH_VALUE (LrRankEvent, event, log->events) {
            bool is_positive = event->kind == LR_RANK_NIC_CONFIRMED;
            if ((!is_positive && event->kind != LR_RANK_NIC_UNCONFIRMED) ||
                event->node >= launch->nodes->len || event->rail >= rail_count)
                continue;
            is_confirmed[event->node * rail_count + event->rail] = is_positive;
            guint node = lr_fabric_launch_get_node(launch, event->node);
            guint8 *count = &search->unconfirmed_counts[node * rail_count + event->rail];
            *count = is_positive ? 0 : MIN(*count + 1, UNCONFIRMED_NIC_THRESHOLD);
        }
    return is_confirmed;
}

static void append_cell(LrFabricSearch *search, guint rail, guint launch_round, LrFabricCell cell)
{
    GArray *cells = ((LrFabricMatrix *)search->matrices->pdata[rail])->cells;
    cell.round = MIN(search->step_first_round + launch_round, G_MAXUINT16);
    cell.launch = search->tests->len - 1;
    search->round_count = MAX(search->round_count, cell.round);
    g_array_append_val(cells, cell);
}

static int compare_by_round(gconstpointer a, gconstpointer b)
{
    return ((const LrFabricCell *)a)->round - ((const LrFabricCell *)b)->round;
}

// The ranks print independently, so a result can follow some of a later round.
static void sort_cells(GArray *cells)
{
    for (guint i = 1; i < cells->len; i++)
        if (compare_by_round(&g_array_index(cells, LrFabricCell, i - 1),
                             &g_array_index(cells, LrFabricCell, i)) > 0) {
            g_array_sort(cells, compare_by_round);
            return;
        }
}

static void add_measurements(LrFabricSearch *search, const LrFabricLaunch *launch)
{
    guint rail_count = search->layout->rail_count;
    g_autofree bool *is_confirmed = confirm_nics(search, launch);
    LR_FOREACH (LrPairLog, log, launch->logs)
        LR_FOREACH_VALUE (LrPairMeasurement, measured, log->measurements) {
            if (MAX(measured->nodes[0], measured->nodes[1]) >= launch->nodes->len ||
                measured->rail >= rail_count)
                continue;
            guint a = lr_fabric_launch_get_node(launch, measured->nodes[0]);
            guint b = lr_fabric_launch_get_node(launch, measured->nodes[1]);
            search->quarantine->nodes[a].is_known_good = true;
            search->quarantine->nodes[b].is_known_good = true;
            if (!measured->has_mismatch &&
                !(is_confirmed[measured->nodes[0] * rail_count + measured->rail] &&
                  is_confirmed[measured->nodes[1] * rail_count + measured->rail]))
                continue;
            append_cell(search, measured->rail, measured->round,
                        (LrFabricCell){
                            .nodes = {a, b},
                            .sent_gbs = {measured->sent_gbs[0], measured->sent_gbs[1]},
                            .latency_us = measured->latency_us,
                            .outcome = measured->has_mismatch ? LR_MEASUREMENT_DATA_MISMATCH
                                                              : LR_MEASUREMENT_PASSED,
                        });
        }
}

// In the launch's last round. A launch that names no rail has failed on rail 0, at least.
static void add_missing_result(LrFabricSearch *search, guint a, guint b, guint rail)
{
    append_cell(search, rail == LR_NO_INDEX ? 0 : rail,
                MAX(search->round_count, search->step_first_round) - search->step_first_round,
                (LrFabricCell){.nodes = {a, b},
                               .sent_gbs = {NAN, NAN},
                               .latency_us = NAN,
                               .outcome = LR_MEASUREMENT_NO_RESULT});
}

static guint count_scheduled_rounds(const LrFabricSearch *search)
{
    return lr_pair_schedule_count_rounds(
        &(LrPairSchedule){(int)search->layout->nodes->len, search->validation->all_pairs});
}

static bool is_schedule_finished(const LrFabricSearch *search)
{
    return search->next_scheduled_round >= count_scheduled_rounds(search);
}

static void add_shared_abort(LrFabricSearch *search, const LrFabricLaunch *launch)
{
    search->abort_count++;
    bool has_hung_pair = false;
    LR_FOREACH_VALUE (LrSuspect, suspect, launch->suspects)
        if (suspect->partner != LR_NO_INDEX) {
            add_missing_result(search, suspect->node, suspect->partner, suspect->rail);
            has_hung_pair = true;
        }
    if (has_hung_pair)
        search->hung_pair_abort_count++;
    if (launch->suspects->len)
        lr_quarantine_add_suspects(search->quarantine, launch);
    else if (launch->is_setup_failure)
        search->setup_failure_count++;
    else if (++search->unexplained_abort_count == UNEXPLAINED_ABORT_THRESHOLD)
        lr_quarantine_add_all_nodes(search->quarantine, launch);
}

static void add_abort(LrFabricSearch *search, const LrFabricLaunch *launch)
{
    LrQuarantine *quarantine = search->quarantine;
    search->last_abort = launch->test;
    if (launch->is_setup_failure)
        search->last_setup_failure_step = search->step;
    search->has_misplaced_ranks |= launch->has_misplaced_ranks;
    guint a = lr_fabric_launch_get_node(launch, 0), b = lr_fabric_launch_get_node(launch, 1);
    const LrSuspect *suspect =
        launch->suspects->len ? (LrSuspect *)launch->suspects->data : nullptr;
    bool is_pair = launch->nodes->len == 2;
    bool is_retest =
        is_pair && (quarantine->nodes[a].is_quarantined || quarantine->nodes[b].is_quarantined);
    if (is_pair && !is_retest)
        lr_quarantine_add_failed_control(quarantine);
    // Two released nodes that fail only together: evidence against their link.
    bool is_link_test = is_pair && !is_retest && quarantine->nodes[a].is_known_good &&
                        quarantine->nodes[b].is_known_good && !launch->follows_schedule &&
                        !launch->is_setup_failure && (!suspect || suspect->partner != LR_NO_INDEX);
    if (is_retest)
        lr_quarantine_add_failed_retest(quarantine, launch);
    else if (!is_link_test)
        add_shared_abort(search, launch);
    if (is_link_test || (is_retest && !launch->is_setup_failure))
        add_missing_result(search, a, b, suspect ? suspect->rail : LR_NO_INDEX);
}

void lr_fabric_search_add_test(LrFabricSearch *search, const LrTest *test)
{
    if (test->stage.round != search->step)
        search->step_first_round = search->round_count + 1;
    search->step = test->stage.round;
    g_autoptr(LrFabricLaunch) launch = lr_fabric_launch_new(search->layout, test);
    if (!launch)
        return;
    g_ptr_array_add(search->tests, (gpointer)test);
    lr_fabric_criteria_add_test(&search->criteria, test);
    add_measurements(search, launch);
    if (launch->is_complete)
        lr_quarantine_add_success(search->quarantine, launch);
    else
        add_abort(search, launch);
    if (launch->follows_schedule) {
        search->load_round_count = search->round_count;
        search->next_scheduled_round =
            launch->is_complete ? count_scheduled_rounds(search) : launch->resume_round;
    }
}

LrRailAnalysis *lr_fabric_search_analyze_rail(const LrFabricSearch *search, guint rail,
                                              bool *is_excluded)
{
    for (guint node = 0; node < search->layout->nodes->len; node++)
        is_excluded[node] = !lr_fabric_layout_get_nic(search->layout, node, rail)->is_present ||
                            lr_quarantine_excludes(search->quarantine, node) ||
                            lr_fabric_search_is_nic_unconfirmed(search, node, rail);
    LrFabricMatrix *matrix = search->matrices->pdata[rail];
    sort_cells(matrix->cells);
    return lr_rail_analysis_new(&(LrRailInput){
        .layout = search->layout,
        .rail = rail,
        .matrix = matrix,
        .criteria = &search->criteria,
        .is_excluded = is_excluded,
        .load_round_count = search->load_round_count,
        .all_pairs = search->validation->all_pairs,
    });
}

bool lr_fabric_search_has_given_up(const LrFabricSearch *search)
{
    return search->abort_count >= MAX_ABORTS ||
           search->hung_pair_abort_count >= MAX_HUNG_PAIR_ABORTS ||
           search->unexplained_abort_count > UNEXPLAINED_ABORT_THRESHOLD ||
           search->setup_failure_count >= MAX_SETUP_FAILURES;
}

static void launch_plan_free(gpointer data)
{
    LrLaunchPlan *plan = data;
    g_array_unref(plan->nodes);
    g_clear_pointer(&plan->rounds, g_ptr_array_unref);
    g_free(plan);
}

// Takes ownership of `rounds`, which may be null.
static LrLaunchPlan *add_launch(GPtrArray *launches, GPtrArray *rounds)
{
    LrLaunchPlan *plan = g_new(LrLaunchPlan, 1);
    *plan = (LrLaunchPlan){.nodes = g_array_new(false, false, sizeof(guint)), .rounds = rounds};
    g_ptr_array_add(launches, plan);
    return plan;
}

static void plan_schedule(const LrFabricSearch *search, GPtrArray *launches)
{
    if (is_schedule_finished(search) || lr_fabric_search_has_given_up(search))
        return;
    LrLaunchPlan *plan = add_launch(launches, nullptr);
    plan->first_round = search->next_scheduled_round;
    for (guint node = 0; node < search->layout->nodes->len; node++)
        if (!lr_quarantine_excludes(search->quarantine, node))
            g_array_append_val(plan->nodes, node);
    if (plan->nodes->len < 2)
        g_ptr_array_set_size(launches, 0);
}

static void add_pair_launches(GPtrArray *launches, const GArray *pairs)
{
    for (guint i = 0; i < pairs->len; i += 2) {
        LrLaunchPlan *plan =
            add_launch(launches, g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref));
        g_array_append_vals(plan->nodes, &g_array_index(pairs, guint, i), 2);
        g_ptr_array_add(plan->rounds, g_array_ref(plan->nodes));
    }
}

static void plan_quarantine(const LrFabricSearch *search, GPtrArray *launches)
{
    g_autoptr(GArray) pairs = lr_quarantine_plan_retests(search->quarantine);
    add_pair_launches(launches, pairs);
}

static void add_shared_launch(const LrFabricSearch *search, GPtrArray *launches, GPtrArray *rounds)
{
    g_autofree bool *is_used = g_new0(bool, search->layout->nodes->len);
    LR_FOREACH (GArray, round, rounds)
        LR_FOREACH_VALUE (guint, node, round)
            is_used[*node] = true;
    LrLaunchPlan *plan = add_launch(launches, g_ptr_array_ref(rounds));
    for (guint node = 0; node < search->layout->nodes->len; node++)
        if (is_used[node])
            g_array_append_val(plan->nodes, node);
}

// One rail's analysis at a time, since that of all pairs of a large fleet takes tens of megabytes.
static void plan_retests(const LrFabricSearch *search, GPtrArray *launches)
{
    guint node_count = search->layout->nodes->len;
    g_autoptr(LrRetests) retests = lr_retests_new(node_count);
    g_autofree bool *is_excluded = g_new(bool, node_count);
    for (guint rail = 0; rail < search->layout->rail_count; rail++) {
        g_autoptr(LrRailAnalysis) analysis =
            lr_fabric_search_analyze_rail(search, rail, is_excluded);
        lr_retests_add_rail(retests, analysis);
    }
    g_autoptr(GPtrArray) rounds = lr_retests_list_rounds(retests);
    if (rounds->len && !lr_fabric_search_has_given_up(search))
        add_shared_launch(search, launches, rounds);
    else
        add_pair_launches(launches, lr_retests_get_separate_pairs(retests));
}

GPtrArray *lr_fabric_search_plan_step(const LrFabricSearch *search)
{
    static void (*const planners[])(const LrFabricSearch *,
                                    GPtrArray *) = {plan_schedule, plan_quarantine, plan_retests};
    GPtrArray *launches = g_ptr_array_new_with_free_func(launch_plan_free);
    bool has_result = search->quarantine->last_success_step > 0 || search->load_round_count > 0;
    if (search->step >= (has_result ? MAX_STEPS : MAX_STEPS_WITHOUT_RESULT))
        return launches;
    for (guint i = 0; i < G_N_ELEMENTS(planners) && launches->len == 0; i++)
        planners[i](search, launches);
    return launches;
}
