#include "isolation/fabric/quarantine.h"

// Attributed failures, without a success between them, that mark a node as failed.
constexpr int FAILURE_THRESHOLD = 3;
// A node that aborts this many shared launches is flaky, even if it passes its retests.
constexpr int FLAKY_ABORT_COUNT = 2;
constexpr int MAX_ATTEMPTS = 5;
constexpr int MAX_SETUP_FAILURES = 2;
constexpr int MAX_CONTROLS = 2;

LrQuarantine *lr_quarantine_new(guint node_count)
{
    LrQuarantine *quarantine = g_new0(LrQuarantine, 1);
    quarantine->node_count = node_count;
    quarantine->nodes = g_new0(LrQuarantinedNode, node_count);
    for (guint node = 0; node < node_count; node++) {
        quarantine->nodes[node].failed_partners = g_array_new(false, false, sizeof(guint));
        quarantine->nodes[node].evidence = g_ptr_array_new();
    }
    return quarantine;
}

void lr_quarantine_free(LrQuarantine *quarantine)
{
    for (guint node = 0; node < quarantine->node_count; node++) {
        g_array_unref(quarantine->nodes[node].failed_partners);
        g_ptr_array_unref(quarantine->nodes[node].evidence);
    }
    g_free(quarantine->nodes);
    g_free(quarantine);
}

void lr_quarantine_add_success(LrQuarantine *quarantine, const LrFabricLaunch *launch)
{
    quarantine->last_success_step = launch->test->stage.round;
    quarantine->failed_control_count = 0;
    LR_FOREACH_VALUE (guint, index, launch->nodes) {
        LrQuarantinedNode *node = &quarantine->nodes[*index];
        node->is_known_good = true;
        node->is_quarantined = false;
        node->failure_count = node->attempt_count = node->setup_failure_count = 0;
        g_array_set_size(node->failed_partners, 0);
    }
}

// Returns false if the node already has this launch as evidence.
static bool add_evidence(LrQuarantinedNode *node, const LrFabricLaunch *launch)
{
    if (g_ptr_array_find(node->evidence, launch->test, nullptr))
        return false;
    node->is_quarantined = true;
    g_ptr_array_add(node->evidence, (gpointer)launch->test);
    return true;
}

static void attribute_failure(LrQuarantinedNode *node, const LrFabricLaunch *launch, guint rail)
{
    if (launch->is_setup_failure) {
        node->setup_failure_count++;
        return;
    }
    node->rail = node->failure_count == 0 || node->rail == rail ? rail : LR_NO_INDEX;
    node->failure_count++;
    node->last_failure_step = launch->test->stage.round;
}

static void record_failed_pair(LrQuarantine *quarantine, guint a, guint b)
{
    g_array_append_val(quarantine->nodes[a].failed_partners, b);
    g_array_append_val(quarantine->nodes[b].failed_partners, a);
}

void lr_quarantine_add_suspects(LrQuarantine *quarantine, const LrFabricLaunch *launch)
{
    LR_FOREACH_VALUE (LrSuspect, suspect, launch->suspects) {
        LrQuarantinedNode *node = &quarantine->nodes[suspect->node];
        if (suspect->partner != LR_NO_INDEX || !add_evidence(node, launch))
            continue;
        attribute_failure(node, launch, suspect->rail);
        if (!launch->is_setup_failure)
            node->abort_count++;
    }
    LR_FOREACH_VALUE (LrSuspect, suspect, launch->suspects)
        if (suspect->partner != LR_NO_INDEX) {
            add_evidence(&quarantine->nodes[suspect->node], launch);
            add_evidence(&quarantine->nodes[suspect->partner], launch);
            record_failed_pair(quarantine, suspect->node, suspect->partner);
        }
}

void lr_quarantine_add_all_nodes(LrQuarantine *quarantine, const LrFabricLaunch *launch)
{
    LR_FOREACH_VALUE (guint, node, launch->nodes)
        quarantine->nodes[*node].is_quarantined = true;
}

static bool can_be_partner(const LrQuarantinedNode *node)
{
    return node->is_known_good && !node->is_quarantined && node->abort_count < FLAKY_ABORT_COUNT;
}

// Returns the node that the evidence singles out; else the only quarantined one; else LR_NO_INDEX.
static guint find_cause(const LrQuarantine *quarantine, const LrFabricLaunch *launch)
{
    LR_FOREACH_VALUE (LrSuspect, suspect, launch->suspects)
        if (suspect->partner == LR_NO_INDEX)
            return suspect->node;
    guint a = lr_fabric_launch_get_node(launch, 0), b = lr_fabric_launch_get_node(launch, 1);
    if (can_be_partner(&quarantine->nodes[a]))
        return b;
    return can_be_partner(&quarantine->nodes[b]) ? a : LR_NO_INDEX;
}

void lr_quarantine_add_failed_retest(LrQuarantine *quarantine, const LrFabricLaunch *launch)
{
    guint cause = find_cause(quarantine, launch);
    if (cause != LR_NO_INDEX) {
        const LrSuspect *first =
            launch->suspects->len ? (LrSuspect *)launch->suspects->data : nullptr;
        add_evidence(&quarantine->nodes[cause], launch);
        attribute_failure(&quarantine->nodes[cause], launch, first ? first->rail : LR_NO_INDEX);
    }
    LR_FOREACH_VALUE (guint, index, launch->nodes) {
        LrQuarantinedNode *node = &quarantine->nodes[*index];
        if (node->is_quarantined)
            node->attempt_count++;
        if (cause == LR_NO_INDEX)
            add_evidence(node, launch);
    }
    record_failed_pair(quarantine, lr_fabric_launch_get_node(launch, 0),
                       lr_fabric_launch_get_node(launch, 1));
}

static bool needs_retest(const LrQuarantinedNode *node)
{
    return node->is_quarantined && node->failure_count < FAILURE_THRESHOLD &&
           node->attempt_count < MAX_ATTEMPTS && node->setup_failure_count < MAX_SETUP_FAILURES;
}

static bool has_failed_with(const LrQuarantinedNode *node, guint partner)
{
    LR_FOREACH_VALUE (guint, failed, node->failed_partners)
        if (*failed == partner)
            return true;
    return false;
}

typedef struct {
    const LrQuarantine *quarantine;
    GArray *pairs;
    bool *is_scheduled; // by node
} Plan;

// Pairs `node` with the nearest free node that `is_eligible`, since a near one is most likely to
// share its switch. Returns false if there is none.
static bool schedule_nearest(const Plan *plan, guint node,
                             bool (*is_eligible)(const LrQuarantinedNode *), bool allows_repeat)
{
    const LrQuarantine *quarantine = plan->quarantine;
    for (guint step = 2; step < 2 * quarantine->node_count; step++) {
        guint partner = step % 2 ? node - step / 2 : node + step / 2;
        if (partner >= quarantine->node_count || plan->is_scheduled[partner] ||
            !is_eligible(&quarantine->nodes[partner]) ||
            (!allows_repeat && has_failed_with(&quarantine->nodes[node], partner)))
            continue;
        plan->is_scheduled[node] = plan->is_scheduled[partner] = true;
        g_array_append_vals(plan->pairs, ((guint[]){MIN(node, partner), MAX(node, partner)}), 2);
        return true;
    }
    return false;
}

static bool is_untried_suspect(const LrQuarantinedNode *node)
{
    return needs_retest(node) && node->failure_count == 0 && node->attempt_count == 0;
}

// Suspects without an attributed failure first meet each other. Otherwise one side of a partition
// could fail against known-good nodes on the other.
static void schedule_retest(const Plan *plan, guint index)
{
    const LrQuarantinedNode *node = &plan->quarantine->nodes[index];
    if (is_untried_suspect(node) && schedule_nearest(plan, index, is_untried_suspect, false))
        return;
    if (!schedule_nearest(plan, index, can_be_partner, false) &&
        !schedule_nearest(plan, index, can_be_partner, true))
        schedule_nearest(plan, index, needs_retest, false);
}

// A failure counts only if some launch completed at the same time or later. Otherwise the setup
// may have broken.
static bool awaits_control(const LrQuarantine *quarantine, const LrQuarantinedNode *node)
{
    return node->failure_count >= FAILURE_THRESHOLD &&
           node->last_failure_step > quarantine->last_success_step;
}

static bool needs_control(const LrQuarantine *quarantine)
{
    for (guint node = 0; node < quarantine->node_count; node++)
        if (awaits_control(quarantine, &quarantine->nodes[node]))
            return true;
    return false;
}

void lr_quarantine_add_failed_control(LrQuarantine *quarantine)
{
    if (needs_control(quarantine))
        quarantine->failed_control_count++;
}

bool lr_quarantine_has_control_failed(const LrQuarantine *quarantine)
{
    return quarantine->failed_control_count >= MAX_CONTROLS;
}

static void schedule_control(const Plan *plan)
{
    const LrQuarantine *quarantine = plan->quarantine;
    if (!needs_control(quarantine) || lr_quarantine_has_control_failed(quarantine))
        return;
    for (guint node = 0; node < quarantine->node_count; node++)
        if (can_be_partner(&quarantine->nodes[node])) {
            schedule_nearest(plan, node, can_be_partner, true);
            return;
        }
}

GArray *lr_quarantine_plan_retests(const LrQuarantine *quarantine)
{
    g_autofree bool *is_scheduled = g_new0(bool, quarantine->node_count);
    const Plan plan = {quarantine, g_array_new(false, false, sizeof(guint)), is_scheduled};
    for (guint node = 0; node < quarantine->node_count; node++)
        if (!is_scheduled[node] && needs_retest(&quarantine->nodes[node]))
            schedule_retest(&plan, node);
    if (plan.pairs->len == 0)
        schedule_control(&plan);
    return plan.pairs;
}

LrNodeVerdict lr_quarantine_get_verdict(const LrQuarantine *quarantine, guint index)
{
    const LrQuarantinedNode *node = &quarantine->nodes[index];
    if (!node->is_quarantined)
        return node->abort_count >= FLAKY_ABORT_COUNT ? LR_NODE_FLAKY : LR_NODE_PASSED;
    if (node->failure_count < FAILURE_THRESHOLD || awaits_control(quarantine, node))
        return LR_NODE_UNDECIDED;
    return LR_NODE_FAILED;
}

bool lr_quarantine_excludes(const LrQuarantine *quarantine, guint node)
{
    return lr_quarantine_get_verdict(quarantine, node) != LR_NODE_PASSED;
}
