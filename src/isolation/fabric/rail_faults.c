#include "isolation/fabric/rail_faults.h"

#include "isolation/structure_report.h"
#include "model/findings/fabric.h"
#include "model/findings/fleet.h"
#include "util/statistics.h"

#include <math.h>

// A NIC's bandwidth is the lower median of its latest results, up to this many.
constexpr int MAX_RECENT_RESULTS = 64;

typedef struct {
    double gbs[2][MAX_RECENT_RESULTS]; // sent, received
    guint count;
} RecentResults;

static void worsen_verdict(LrFabricNodeResult *node, LrNodeVerdict verdict)
{
    node->verdict = lr_node_verdict_select_worst(node->verdict, verdict);
}

void lr_fabric_results_publish(LrFabricResults *results, const LrFabricFault *fault,
                               LrNodeVerdict verdict)
{
    lr_fabric_fault_publish(fault, results->report, results->layout, results->stage);
    LR_FOREACH_VALUE (guint, node, fault->nodes) {
        worsen_verdict(&results->nodes[*node], verdict);
        results->nodes[*node].is_explained |= verdict != LR_NODE_PASSED;
    }
}

// A fault names its rail only where there are several.
static const char *get_rail_name(const LrRailAnalysis *analysis)
{
    return analysis->input.layout->rail_count > 1 ? analysis->input.matrix->rail : nullptr;
}

static bool is_failure(const LrFabricCell *cell)
{
    return cell->outcome != LR_MEASUREMENT_PASSED && cell->outcome != LR_MEASUREMENT_CONTENDED;
}

// A NIC that passes is not measured by its slow partners, nor a faulty one by its passes.
static bool represents_nic(const LrAttribution *attribution, const LrFabricCell *cell, guint side)
{
    const LrNicResult *nic = &attribution->nics[cell->nodes[side]];
    if (cell->outcome == LR_MEASUREMENT_NO_RESULT)
        return false;
    if (nic->verdict == LR_NODE_PASSED)
        return cell->outcome == LR_MEASUREMENT_PASSED;
    return nic->failure_count == 0 ||
           (is_failure(cell) && attribution->nics[cell->nodes[1 - side]].pass_count > 0);
}

static RecentResults *collect_recent_results(const LrRailAnalysis *analysis)
{
    const GArray *cells = analysis->input.matrix->cells;
    RecentResults *recent = g_new0(RecentResults, analysis->attribution->node_count);
    for (guint i = cells->len; i-- > 0;) {
        const LrFabricCell *cell = &g_array_index(cells, LrFabricCell, i);
        for (guint side = 0; side < 2; side++) {
            RecentResults *node = &recent[cell->nodes[side]];
            if (node->count == MAX_RECENT_RESULTS ||
                !represents_nic(analysis->attribution, cell, side))
                continue;
            node->gbs[0][node->count] = cell->sent_gbs[side];
            node->gbs[1][node->count++] = cell->sent_gbs[1 - side];
        }
    }
    return recent;
}

static double compute_direction_gbs(RecentResults *recent, guint direction)
{
    if (recent->count == 0)
        return NAN;
    return lr_fabric_round_gbs(lr_compute_quantile(recent->gbs[direction], recent->count, 0.5));
}

static LrFabricFault *create_nic_fault(const LrRailAnalysis *analysis, guint node)
{
    LrNodeVerdict verdict = analysis->attribution->nics[node].verdict;
    LrFabricFault *fault = lr_fabric_fault_new(LR_FINDING(nic_fault), LR_COMPONENT_NIC, verdict);
    g_array_append_val(fault->nodes, node);
    fault->rail =
        lr_fabric_layout_get_nic(analysis->input.layout, node, analysis->input.rail)->name;
    fault->explanation = lr_fabric_select_explanation(verdict, LR_FINDING(partners_pass));
    fault->detail = LR_FINDING(pair_without_result);
    fault->expected_gbs = analysis->structure->inside_gbs;
    fault->threshold_gbs = analysis->thresholds->node_gbs[node];
    return fault;
}

static LrFabricFault *create_link_fault(const LrRailAnalysis *analysis, const LrLinkResult *link)
{
    LrFabricFault *fault =
        lr_fabric_fault_new(LR_FINDING(link_fault), LR_COMPONENT_LINK, link->verdict);
    g_array_append_vals(fault->nodes, link->nodes, 2);
    fault->rail = get_rail_name(analysis);
    fault->explanation = lr_fabric_select_explanation(link->verdict, LR_FINDING(link_ends_pass));
    fault->detail = LR_FINDING(pair_without_result);
    fault->expected_gbs = analysis->structure->inside_gbs;
    fault->threshold_gbs =
        lr_fabric_thresholds_get(analysis->thresholds, link->nodes[0], link->nodes[1]);
    return fault;
}

// An interrupted search reports no suspicions.
static bool is_reported(const LrFabricResults *results, LrNodeVerdict verdict)
{
    return verdict != LR_NODE_PASSED &&
           (verdict != LR_NODE_UNDECIDED || !results->validation->is_unfinished);
}

// One fault for the nodes that `is_selected`, with every failure that involves one of them.
static void publish_group_fault(LrFabricResults *results, const LrRailAnalysis *analysis,
                                LrFabricFault *fault, const bool *is_selected)
{
    const LrFabricMatrix *matrix = analysis->input.matrix;
    for (guint node = 0; node < matrix->nodes->len; node++)
        if (is_selected[node])
            g_array_append_val(fault->nodes, node);
    LR_FOREACH_VALUE (LrFabricCell, cell, matrix->cells)
        if (is_failure(cell) && cell->round >= fault->round &&
            (is_selected[cell->nodes[0]] || is_selected[cell->nodes[1]]))
            lr_fabric_fault_add_cell(fault, matrix, cell);
    if (fault->failure_count == 0)
        return;
    fault->rail = get_rail_name(analysis);
    fault->expected_gbs = analysis->structure->inside_gbs;
    fault->threshold_gbs = analysis->thresholds->node_gbs[g_array_index(fault->nodes, guint, 0)];
    lr_fabric_results_publish(results, fault, LR_NODE_UNDECIDED);
}

static void publish_rail_fault(LrFabricResults *results, const LrRailAnalysis *analysis)
{
    const LrFabricCell *last_pass = analysis->attribution->last_pass;
    bool is_one_of_several = !last_pass && get_rail_name(analysis);
    const LrFindingType *type = last_pass           ? LR_FINDING(setup_degraded)
                                : is_one_of_several ? LR_FINDING(rail_fault)
                                                    : LR_FINDING(setup_fault);
    g_autoptr(LrFabricFault) fault = lr_fabric_fault_new(
        type, is_one_of_several ? LR_COMPONENT_SWITCH : LR_COMPONENT_SETUP, LR_NODE_FAILED);
    fault->round = last_pass ? last_pass->round + 1 : 0;
    g_autofree bool *is_selected = g_new(bool, results->layout->nodes->len);
    for (guint node = 0; node < results->layout->nodes->len; node++)
        is_selected[node] = !analysis->input.is_excluded[node];
    publish_group_fault(results, analysis, fault, is_selected);
}

// Returns, by node, whether it is on a switch with several nodes of which none passes.
static bool *publish_switch_faults(LrFabricResults *results, const LrRailAnalysis *analysis)
{
    const LrFabricLayout *layout = results->layout;
    bool *is_explained = g_new0(bool, layout->nodes->len);
    if (!layout->switch_names)
        return is_explained;
    g_autofree guint *failing_counts = g_new0(guint, layout->switch_names->len);
    g_autofree bool *has_pass = g_new0(bool, layout->switch_names->len);
    for (guint node = 0; node < layout->nodes->len; node++) {
        const LrNicResult *nic = &analysis->attribution->nics[node];
        has_pass[layout->switch_indexes[node]] |= nic->pass_count > 0;
        if (nic->failure_count > 0)
            failing_counts[layout->switch_indexes[node]]++;
    }
    LR_FOREACH (char, name, layout->switch_names) {
        if (has_pass[name_index] || failing_counts[name_index] < 2)
            continue;
        g_autofree bool *is_selected = g_new(bool, layout->nodes->len);
        for (guint node = 0; node < layout->nodes->len; node++) {
            is_selected[node] = layout->switch_indexes[node] == name_index;
            is_explained[node] |= is_selected[node];
        }
        g_autoptr(LrFabricFault) fault =
            lr_fabric_fault_new(LR_FINDING(switch_fault), LR_COMPONENT_SWITCH, LR_NODE_FAILED);
        fault->switch_name = name;
        publish_group_fault(results, analysis, fault, is_selected);
    }
    return is_explained;
}

// `nic_faults` is by node, and `link_faults` by LrLinkResult.
static void add_cells(const LrRailAnalysis *analysis, LrFabricFault *const *nic_faults,
                      GHashTable *link_faults)
{
    const LrFabricMatrix *matrix = analysis->input.matrix;
    LR_FOREACH_VALUE (LrFabricCell, cell, matrix->cells) {
        const LrLinkResult *link =
            is_failure(cell)
                ? lr_attribution_find_link(analysis->attribution, cell->nodes[0], cell->nodes[1])
                : nullptr;
        if (!link)
            continue;
        LrFabricFault *link_fault = g_hash_table_lookup(link_faults, link);
        if (link_fault)
            lr_fabric_fault_add_cell(link_fault, matrix, cell);
        if (link->owner == LR_NO_INDEX || !nic_faults[link->owner])
            continue;
        lr_fabric_fault_add_cell(nic_faults[link->owner], matrix, cell);
        lr_fabric_fault_add_partner(nic_faults[link->owner],
                                    link->nodes[link->nodes[0] == link->owner ? 1 : 0]);
    }
}

static GHashTable *create_link_faults(LrFabricResults *results, const LrRailAnalysis *analysis)
{
    GHashTable *faults =
        g_hash_table_new_full(nullptr, nullptr, nullptr, (GDestroyNotify)lr_fabric_fault_free);
    LR_FOREACH (LrLinkResult, link, analysis->attribution->links) {
        if (!link->is_suspect)
            continue;
        for (guint side = 0; side < 2; side++) {
            LrFabricNodeResult *node = &results->nodes[link->nodes[side]];
            node->passed_on_retry |= link->verdict == LR_NODE_PASSED;
            // Either end may have corrupted the data.
            if (link->has_mismatch)
                worsen_verdict(node, LR_NODE_UNDECIDED);
        }
        if (is_reported(results, link->verdict) && results->link_fault_count++ < LR_MAX_LINK_FAULTS)
            g_hash_table_insert(faults, link, create_link_fault(analysis, link));
    }
    return faults;
}

static void set_bandwidth(LrFabricNodeResult *node, LrFabricFault *fault, RecentResults *recent)
{
    double sent = compute_direction_gbs(recent, 0), received = compute_direction_gbs(recent, 1);
    node->bandwidth_gbs = fmin(node->bandwidth_gbs, fmin(sent, received));
    if (!fault)
        return;
    fault->measured_gbs = fmin(sent, received);
    if ((sent < fault->threshold_gbs) != (received < fault->threshold_gbs))
        fault->direction = sent < received ? "send" : "receive";
}

static void add_nics_and_links(LrFabricResults *results, const LrRailAnalysis *analysis,
                               const bool *is_on_faulty_switch)
{
    const LrAttribution *attribution = analysis->attribution;
    g_autofree LrFabricFault **nic_faults = g_new0(LrFabricFault *, attribution->node_count);
    for (guint node = 0; node < attribution->node_count; node++) {
        const LrNicResult *nic = &attribution->nics[node];
        if (analysis->input.is_excluded[node] || is_on_faulty_switch[node])
            continue;
        worsen_verdict(&results->nodes[node], nic->verdict);
        if (nic->failure_count > 0 && is_reported(results, nic->verdict)) {
            nic_faults[node] = create_nic_fault(analysis, node);
            g_ptr_array_add(results->nodes[node].nic_faults, nic_faults[node]);
        }
    }
    g_autoptr(GHashTable) link_faults = create_link_faults(results, analysis);
    add_cells(analysis, nic_faults, link_faults);
    LR_FOREACH (LrLinkResult, link, attribution->links) {
        const LrFabricFault *fault = g_hash_table_lookup(link_faults, link);
        if (fault)
            lr_fabric_results_publish(results, fault,
                                      link->has_mismatch ? LR_NODE_UNDECIDED : LR_NODE_PASSED);
    }
    g_autofree RecentResults *recent = collect_recent_results(analysis);
    for (guint node = 0; node < attribution->node_count; node++)
        set_bandwidth(&results->nodes[node], nic_faults[node], &recent[node]);
}

static void add_structure(LrFabricResults *results, const LrRailAnalysis *analysis)
{
    const LrFabricStructure *structure = analysis->structure;
    const char *rail = get_rail_name(analysis);
    g_autofree char *label =
        g_strconcat("stage ", results->stage, rail ? " on rail " : nullptr, rail, nullptr);
    g_autoptr(GPtrArray) evidence = g_ptr_array_new();
    g_ptr_array_add(evidence, analysis->input.matrix->tests->pdata[0]);
    const LrStructureReport target = {
        .report = results->report,
        .stage = results->stage,
        .label = label,
        .node_names = results->layout->nodes,
        .switch_names = results->layout->switch_names,
        .matrix = &analysis->samples,
        .evidence = evidence,
    };
    LrNodeVerdict verdict = structure->is_split_confirmed ? LR_NODE_FAILED : LR_NODE_UNDECIDED;
    if (structure->partition_count > 1 && is_reported(results, verdict)) {
        lr_structure_report_add_split(&target, structure, verdict);
        for (guint node = 0; node < target.node_names->len; node++)
            results->nodes[node].is_explained |= lr_rail_analysis_is_cut_off(analysis, node);
    }
    if (structure->oversubscription > 1) {
        lr_structure_report_add_contention(&target, structure,
                                           results->validation->max_oversubscription);
    }
    g_autoptr(GArray) degraded = lr_degraded_nodes_find(&analysis->samples);
    LR_FOREACH_VALUE (LrDegradedNode, node, degraded) {
        if (analysis->attribution->nics[node->node].verdict != LR_NODE_PASSED ||
            analysis->input.is_excluded[node->node])
            continue;
        lr_structure_report_add_degraded(&target, node);
        worsen_verdict(&results->nodes[node->node], LR_NODE_UNDECIDED);
        results->nodes[node->node].is_explained = true;
    }
}

// A pass with a slower class is not evidence for a NIC that was slow against its own threshold.
static void revoke_passes_below_own_threshold(LrFabricResults *results,
                                              const LrRailAnalysis *analysis)
{
    const double *thresholds = analysis->thresholds->node_gbs;
    guint node_count = analysis->attribution->node_count;
    g_autofree bool *has_met = g_new0(bool, node_count), *has_missed = g_new0(bool, node_count);
    LR_FOREACH_VALUE (LrFabricCell, cell, analysis->input.matrix->cells)
        for (guint side = 0; side < 2; side++) {
            guint node = cell->nodes[side];
            has_met[node] |= lr_fabric_cell_get_bandwidth(cell) >= thresholds[node];
            has_missed[node] |= cell->outcome == LR_MEASUREMENT_SLOW &&
                                thresholds[cell->nodes[1 - side]] >= thresholds[node];
        }
    for (guint node = 0; node < node_count; node++) {
        if (has_missed[node] && !has_met[node])
            worsen_verdict(&results->nodes[node], LR_NODE_UNDECIDED);
    }
}

static void add_coverage(LrFabricResults *results, const LrRailAnalysis *analysis)
{
    const LrAttribution *attribution = analysis->attribution;
    for (guint index = 0; index < attribution->node_count; index++) {
        LrFabricNodeResult *node = &results->nodes[index];
        if (analysis->input.is_excluded[index])
            continue;
        if (analysis->is_incomplete[index] || attribution->unconfirmed_failure_count > 0)
            worsen_verdict(node, LR_NODE_UNDECIDED);
        if (lr_fabric_thresholds_are_absolute(analysis->thresholds, index))
            node->has_reference = true;
        else
            node->lacks_reference = true;
    }
}

void lr_fabric_results_add_rail(LrFabricResults *results, const LrRailAnalysis *analysis)
{
    const LrAttribution *attribution = analysis->attribution;
    add_coverage(results, analysis);
    revoke_passes_below_own_threshold(results, analysis);
    if ((!attribution->last_pass || attribution->is_setup_degraded) &&
        !results->validation->is_unfinished && !results->is_setup_broken)
        publish_rail_fault(results, analysis);
    g_autofree bool *is_on_faulty_switch = publish_switch_faults(results, analysis);
    add_nics_and_links(results, analysis, is_on_faulty_switch);
    if (attribution->last_pass)
        add_structure(results, analysis);
}
