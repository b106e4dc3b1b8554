#include "workflow/search_stage.h"

#include "isolation/name_list.h"
#include "isolation/stage.h"
#include "util/format.h"
#include "util/log.h"
#include "workflow/stage_launch.h"

#include <stdio.h>

constexpr int MAX_LOGGED_HOSTLIST_LENGTH = 200;

typedef struct {
    const LrStageRun *run;
    LrStage *stage;
    GPtrArray *launches; // LrStageLaunch: all of the stage, since observations point to their tests
    bool *has_setup_error; // by node: a transient one, since the last delay
} SearchRun;

static const char *const *find_rail_environment(const LrStagePlan *plan, const char *rail)
{
    guint index;
    if (!rail || !g_ptr_array_find_with_equal_func(plan->rails, rail, g_str_equal, &index))
        return nullptr;
    return plan->rail_environments->pdata[index];
}

static LrStageLaunch *create_launch(const SearchRun *search_run, const LrStageSearch *stage_search,
                                    const LrObservation *scheduled)
{
    const LrStageContext context = {.rail = stage_search->rail,
                                    .round = scheduled->round,
                                    .test_index = stage_search->test_index};
    LrStageLaunch *launch = lr_stage_launch_new(
        search_run->run, context,
        lr_names_select(search_run->stage->nodes, scheduled->nodes, scheduled->node_count));
    launch->request.environment = find_rail_environment(search_run->run->stage_plan, context.rail);
    return launch;
}

static char *format_round(const LrStage *stage, const LrStageSearch *stage_search)
{
    LrStageScope scope = stage->options.scope;
    const char *unit = scope == LR_SCOPE_GROUP               ? "group"
                       : lr_stage_scope_is_multi_node(scope) ? "pair"
                                                             : "node";
    const LrFaultSearch *search = stage_search->search;
    g_autofree char *label = lr_stage_search_format_label(stage, stage_search, true);
    return g_strdup_printf("Round %u of %s: %u %s%s", search->round_count + 1, label,
                           search->next_round->len, unit,
                           lr_get_plural_suffix(search->next_round->len));
}

// The undecided nodes that have failed a test.
static GPtrArray *list_suspects(const LrStage *stage, const LrFaultSearch *search)
{
    g_autofree bool *has_failed = g_new0(bool, stage->nodes->len);
    LR_FOREACH (LrObservation, observation, search->observations)
        for (guint i = 0; lr_observation_has_failed(observation) && i < observation->node_count;
             i++)
            has_failed[observation->nodes[i]] = true;
    GPtrArray *suspects = g_ptr_array_new();
    for (guint i = 0; i < stage->nodes->len; i++)
        if (has_failed[i] && search->verdicts[i] == LR_NODE_UNDECIDED)
            g_ptr_array_add(suspects, stage->nodes->pdata[i]);
    return suspects;
}

static void log_round(const LrStage *stage, const LrStageSearch *stage_search)
{
    g_autoptr(GPtrArray) suspects = list_suspects(stage, stage_search->search);
    g_autofree char *hostlist = lr_names_format(suspects);
    g_autofree char *round = format_round(stage, stage_search);
    if (suspects->len)
        lr_log_message("%s, %u suspect%s: %.*s%s", round, suspects->len,
                       lr_get_plural_suffix(suspects->len), MAX_LOGGED_HOSTLIST_LENGTH, hostlist,
                       strlen(hostlist) > MAX_LOGGED_HOSTLIST_LENGTH ? "..." : "");
    else
        lr_log_message("%s", round);
}

static bool retries_setup_error(const SearchRun *search_run, const GPtrArray *round)
{
    LR_FOREACH (LrObservation, scheduled, round)
        for (guint i = 0; i < scheduled->node_count; i++)
            if (search_run->has_setup_error[scheduled->nodes[i]])
                return true;
    return false;
}

static void delay_retries(SearchRun *search_run, const GPtrArray *round)
{
    if (!retries_setup_error(search_run, round))
        return;
    lr_stage_delay_retry(search_run->run);
    memset(search_run->has_setup_error, 0, search_run->stage->nodes->len * sizeof(bool));
}

// Notes the setup errors in the observations from `first` on.
static void record_setup_errors(SearchRun *search_run, const GPtrArray *observations, guint first)
{
    for (guint i = first; i < observations->len; i++) {
        const LrObservation *observation = observations->pdata[i];
        for (guint j = 0; j < observation->node_count; j++)
            search_run->has_setup_error[observation->nodes[j]] =
                lr_observation_has_transient_setup_error(observation);
    }
}

// A launch and the search that scheduled it.
typedef struct {
    const LrStageSearch *stage_search;
    const LrObservation *scheduled;
} ScheduledTest;

static int compare_by_first_node(gconstpointer a, gconstpointer b)
{
    const ScheduledTest *x = a, *y = b;
    return LR_COMPARE(x->scheduled->nodes[0], y->scheduled->nodes[0]);
}

// Ordered by node, so that the rails of one pair start together when --jobs limits the launches.
static GArray *list_scheduled_tests(const GPtrArray *batch)
{
    GArray *tests = g_array_new(false, false, sizeof(ScheduledTest));
    LR_FOREACH (LrStageSearch, stage_search, batch)
        LR_FOREACH (LrObservation, scheduled, stage_search->search->next_round)
            g_array_append_vals(tests, (&(ScheduledTest){stage_search, scheduled}), 1);
    if (batch->len > 1)
        g_array_sort(tests, compare_by_first_node);
    return tests;
}

// Runs the next round of each LrStageSearch in `batch`, concurrently.
static void run_batch(SearchRun *search_run, const GPtrArray *batch)
{
    g_autoptr(GArray) tests = list_scheduled_tests(batch);
    GPtrArray *launches = search_run->launches;
    guint first = launches->len;
    LR_FOREACH_VALUE (const ScheduledTest, test, tests)
        g_ptr_array_add(launches, create_launch(search_run, test->stage_search, test->scheduled));
    if (lr_stage_launches_need_start(launches, first))
        LR_FOREACH (LrStageSearch, stage_search, batch) {
            delay_retries(search_run, stage_search->search->next_round);
            log_round(search_run->stage, stage_search);
        }
    lr_stage_launches_run(search_run->run, launches, first);
    for (guint i = 0; i < tests->len; i++) {
        const LrStageLaunch *launch = launches->pdata[first + i];
        const LrStageSearch *stage_search = g_array_index(tests, ScheduledTest, i).stage_search;
        guint observation_count = stage_search->search->observations->len;
        if (launch->test)
            lr_stage_add_observation(search_run->stage, stage_search, launch->hosts,
                                     g_strv_length((GStrv)launch->hosts), launch->test, nullptr);
        record_setup_errors(search_run, stage_search->search->observations, observation_count);
    }
}

// Searches use the same nodes, so only independent rails of one test can run together.
static bool can_run_together(const SearchRun *search_run, guint a, guint b)
{
    const guint *batches = search_run->run->stage_plan->rail_batches;
    const LrStage *stage = search_run->stage;
    const LrStageSearch *x = stage->searches->pdata[a], *y = stage->searches->pdata[b];
    return batches && x->test_index == y->test_index && !x->search->is_round_exclusive &&
           !y->search->is_round_exclusive &&
           batches[a % stage->rail_count] == batches[b % stage->rail_count];
}

// Runs one round of each search. Returns false if none had a round to run.
static bool run_next_rounds(SearchRun *search_run)
{
    const GPtrArray *searches = search_run->stage->searches;
    lr_stage_update(search_run->stage);
    g_autofree bool *is_pending = g_new(bool, searches->len);
    for (guint i = 0; i < searches->len; i++)
        is_pending[i] = ((LrStageSearch *)searches->pdata[i])->search->next_round->len > 0;
    bool has_run = false;
    for (guint i = 0; i < searches->len && !lr_runner_is_stopped(search_run->run->runner); i++) {
        if (!is_pending[i])
            continue;
        g_autoptr(GPtrArray) batch = g_ptr_array_new();
        for (guint j = i; j < searches->len; j++)
            if (j == i || (is_pending[j] && can_run_together(search_run, i, j))) {
                g_ptr_array_add(batch, searches->pdata[j]);
                is_pending[j] = false;
            }
        run_batch(search_run, batch);
        has_run = true;
    }
    return has_run;
}

static GPtrArray *run_stage(const LrStageRun *run)
{
    g_autoptr(GPtrArray) launches =
        g_ptr_array_new_with_free_func((GDestroyNotify)lr_stage_launch_free);
    g_autoptr(LrStage) stage = lr_stage_from_spec(
        run->validation, run->spec, run->nodes, lr_inventory_recorder_get_inventory(run->recorder));
    g_autofree bool *has_setup_error = g_new0(bool, run->nodes->len);
    SearchRun search_run = {
        .run = run, .stage = stage, .launches = launches, .has_setup_error = has_setup_error};
    while (run_next_rounds(&search_run))
        continue;
    return lr_stage_list_passed_nodes(stage);
}

static void describe_search(SearchRun *search_run, const LrStageSearch *stage_search)
{
    const GPtrArray *next_round = stage_search->search->next_round;
    g_autofree char *round = format_round(search_run->stage, stage_search);
    g_autofree char *heading = lr_sanitize_text(round);
    printf("\n%s\n", heading);
    if (next_round->len == 0)
        return;
    printf(" ");
    LR_FOREACH (LrObservation, scheduled, next_round) {
        g_autoptr(LrStageLaunch) launch = create_launch(search_run, stage_search, scheduled);
        printf(" %s", launch->hostlist);
    }
    g_autoptr(LrStageLaunch) first = create_launch(search_run, stage_search, next_round->pdata[0]);
    g_autofree char *details = lr_runner_describe(search_run->run->runner, &first->request);
    printf("\n  %s:\n%s", next_round->len > 1 ? "First launch" : "Launch", details);
}

static void describe_stage(const LrStageRun *run)
{
    g_autoptr(LrStage) stage = lr_stage_from_spec(run->validation, run->spec, run->nodes, nullptr);
    lr_stage_update(stage);
    LR_FOREACH (LrStageSearch, stage_search, stage->searches)
        describe_search(&(SearchRun){.run = run, .stage = stage}, stage_search);
}

const LrStageType lr_search_stage_type = {.run = run_stage, .describe = describe_stage};
