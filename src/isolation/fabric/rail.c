#include "isolation/fabric/rail.h"

#include "model/fabric/pair_schedule.h"

static LrPairOutcome convert_outcome(LrMeasurementOutcome outcome)
{
    if (outcome == LR_MEASUREMENT_PASSED)
        return LR_PAIR_PASSED;
    return outcome == LR_MEASUREMENT_SLOW ? LR_PAIR_SLOW : LR_PAIR_FAILED;
}

static LrPairMatrix build_samples(const LrRailInput *input)
{
    const GArray *cells = input->matrix->cells;
    LrPairSample *samples = g_new(LrPairSample, cells->len);
    for (guint i = 0; i < cells->len; i++) {
        const LrFabricCell *cell = &g_array_index(cells, LrFabricCell, i);
        samples[i] = (LrPairSample){
            .nodes = {cell->nodes[0], cell->nodes[1]},
            .bandwidth_gbs = lr_fabric_cell_get_bandwidth(cell),
            .latency_us = cell->latency_us,
            .round = cell->round,
            .outcome = convert_outcome(cell->outcome),
        };
    }
    return (LrPairMatrix){
        .node_count = input->layout->nodes->len,
        .samples = samples,
        .sample_count = cells->len,
        .load_round_count = input->load_round_count,
        .switch_indexes = input->layout->switch_indexes,
        .hardware_classes = input->layout->hardware_classes,
        .slow_below = input->criteria->slow_below,
    };
}

static void mark_contention(const LrRailAnalysis *analysis)
{
    GArray *cells = analysis->input.matrix->cells;
    for (guint i = 0; i < cells->len; i++) {
        LrFabricCell *cell = &g_array_index(cells, LrFabricCell, i);
        if (cell->outcome == LR_MEASUREMENT_SLOW &&
            analysis->structure->causes[i] == LR_PAIR_CAUSE_CONTENTION)
            cell->outcome = LR_MEASUREMENT_CONTENDED;
    }
}

// The partners of node n are `partners[offsets[n]]` up to `offsets[n + 1]`.
typedef struct {
    guint *offsets, *partners;
} Adjacency;

static Adjacency build_adjacency(const GArray *cells, guint node_count)
{
    Adjacency adjacency = {g_new0(guint, node_count + 1), g_new(guint, 2 * (gsize)cells->len)};
    LR_FOREACH_VALUE (LrFabricCell, cell, cells)
        for (guint side = 0; side < 2; side++)
            adjacency.offsets[cell->nodes[side]]++;
    for (guint node = 0; node < node_count; node++)
        adjacency.offsets[node + 1] += adjacency.offsets[node];
    LR_FOREACH_VALUE (LrFabricCell, cell, cells)
        for (guint side = 0; side < 2; side++)
            adjacency.partners[--adjacency.offsets[cell->nodes[side]]] = cell->nodes[1 - side];
    return adjacency;
}

// Sets `marks[partner]` to `node + 1` for each partner, and returns their number.
static guint mark_partners(const Adjacency *adjacency, guint node, guint *marks)
{
    guint count = 0;
    for (guint i = adjacency->offsets[node]; i < adjacency->offsets[node + 1]; i++) {
        if (marks[adjacency->partners[i]] != node + 1)
            count++;
        marks[adjacency->partners[i]] = node + 1;
    }
    return count;
}

static void find_missing_pairs(const LrRailAnalysis *analysis)
{
    const LrRailInput *input = &analysis->input;
    guint node_count = input->layout->nodes->len;
    const LrPairSchedule schedule = {(int)node_count, input->all_pairs};
    bool needs_all = input->all_pairs || node_count <= LR_MAX_ALL_PAIRS_NODES;
    guint required_count = needs_all ? node_count - 1 : LR_MIN_SCHEDULED_PARTNERS;
    Adjacency adjacency = build_adjacency(input->matrix->cells, node_count);
    g_autofree guint *marks = g_new0(guint, node_count);
    for (guint node = 0; node < node_count; node++) {
        if (input->is_excluded[node] || mark_partners(&adjacency, node, marks) >= required_count)
            continue;
        for (int round = 0; round < lr_pair_schedule_count_rounds(&schedule); round++) {
            int partner = lr_pair_schedule_get_partner(&schedule, round, (int)node);
            if (partner == LR_NO_PARTNER || input->is_excluded[partner] ||
                marks[partner] == node + 1)
                continue;
            analysis->is_incomplete[node] = true;
            g_array_append_vals(analysis->missing_pairs, ((guint[]){node, partner}), 2);
        }
    }
    g_free(adjacency.offsets);
    g_free(adjacency.partners);
}

LrRailAnalysis *lr_rail_analysis_new(const LrRailInput *input)
{
    LrRailAnalysis *analysis = g_new0(LrRailAnalysis, 1);
    analysis->input = *input;
    analysis->thresholds = lr_fabric_thresholds_apply(
        input->layout, input->rail, input->criteria, input->matrix->cells, input->load_round_count);
    analysis->samples = build_samples(input);
    analysis->structure = lr_fabric_structure_new(&analysis->samples);
    mark_contention(analysis);
    analysis->attribution =
        lr_attribution_new(input->matrix, analysis->structure->causes, input->is_excluded);
    analysis->missing_pairs = g_array_new(false, false, sizeof(guint));
    analysis->is_incomplete = g_new0(bool, input->layout->nodes->len);
    find_missing_pairs(analysis);
    return analysis;
}

void lr_rail_analysis_free(LrRailAnalysis *analysis)
{
    lr_fabric_thresholds_free(analysis->thresholds);
    lr_fabric_structure_free(analysis->structure);
    g_free((gpointer)analysis->samples.samples);
    lr_attribution_free(analysis->attribution);
    g_array_unref(analysis->missing_pairs);
    g_free(analysis->is_incomplete);
    g_free(analysis);
}

bool lr_rail_analysis_is_cut_off(const LrRailAnalysis *analysis, guint node)
{
    const LrFabricStructure *structure = analysis->structure;
    return structure->partition_count > 1 && !structure->is_known_good[node] &&
           structure->partitions[node] != LR_NO_PARTITION;
}
