#include "isolation/fabric/thresholds.h"

#include "model/criteria_parse.h"
#include "util/statistics.h"

#include <math.h>

// High enough that a majority of slow nodes does not set the reference.
constexpr double HEALTHY_QUANTILE = 0.75;
constexpr int MAX_REFERENCE_SAMPLES = 8192;
// With fewer results, a node's best one represents it; else its second best, which is not luck.
constexpr int MIN_RESULTS_FOR_SECOND_BEST = 4;

static void add_series(LrFabricCriteria *criteria, const LrCriteria *configured, const LrTest *test,
                       const LrSeries *series)
{
    if (series->sol && !isnan(series->sol[0]) && (test->applied_checks & LR_CHECK_TARGET)) {
        criteria->min_gbs = fmax(criteria->min_gbs, series->sol[0] * configured->min_attainment);
        criteria->has_target = true;
    }
    if (series->baseline)
        criteria->min_gbs =
            fmax(criteria->min_gbs, series->baseline[0] * (1 - configured->tolerance));
    LR_FOREACH (LrCriterion, gate, configured->gates)
        if (gate->kind == LR_CRITERION_LIMIT && lr_criterion_matches_series(gate, series) &&
            lr_selector_has_size(&gate->selector, series->sizes[0]))
            criteria->min_gbs =
                fmax(criteria->min_gbs, fmax(gate->min, gate->above) * (1 - gate->margin));
}

void lr_fabric_criteria_add_test(LrFabricCriteria *criteria, const LrTest *test)
{
    g_autoptr(LrCriteria) configured = lr_criteria_parse(test->criteria, nullptr, nullptr, nullptr);
    criteria->min_attainment = configured->min_attainment;
    LR_FOREACH (LrTable, table, test->tables)
        LR_FOREACH (LrSeries, series, table->series)
            if (table->pair_log && series->metric == LR_METRIC_BANDWIDTH)
                add_series(criteria, configured, test, series);
}

typedef struct {
    float best, second_best;
    guint count;
} NodeBest;

static bool is_within_class(const LrFabricLayout *layout, const LrFabricCell *cell)
{
    return cell->outcome != LR_MEASUREMENT_NO_RESULT &&
           layout->hardware_classes[cell->nodes[0]] == layout->hardware_classes[cell->nodes[1]];
}

static NodeBest *find_best_results(const LrFabricLayout *layout, const GArray *cells)
{
    NodeBest *nodes = g_new0(NodeBest, layout->nodes->len);
    LR_FOREACH_VALUE (LrFabricCell, cell, cells) {
        if (!is_within_class(layout, cell))
            continue;
        float bandwidth = lr_fabric_cell_get_bandwidth(cell);
        for (guint side = 0; side < 2; side++) {
            NodeBest *node = &nodes[cell->nodes[side]];
            node->second_best = MAX(node->second_best, MIN(node->best, bandwidth));
            node->best = MAX(node->best, bandwidth);
            node->count++;
        }
    }
    return nodes;
}

// A node's best results are with its healthy neighbors, so they survive slow partners and uplinks.
static double estimate_class_bandwidth(const LrFabricLayout *layout, const NodeBest *nodes,
                                       guint hardware_class)
{
    g_autofree double *values = g_new(double, layout->nodes->len);
    guint count = 0;
    for (guint i = 0; i < layout->nodes->len; i++)
        if (layout->hardware_classes[i] == hardware_class && nodes[i].count)
            values[count++] =
                nodes[i].count < MIN_RESULTS_FOR_SECOND_BEST ? nodes[i].best : nodes[i].second_best;
    return count ? lr_compute_quantile(values, count, HEALTHY_QUANTILE) : NAN;
}

// Best results overstate a noisy fleet, so the reference is the median of those near `estimate`.
static double compute_class_bandwidth(const LrFabricThresholds *thresholds, const GArray *cells,
                                      guint hardware_class, double estimate)
{
    const LrFabricLayout *layout = thresholds->layout;
    g_autofree double *values = g_new(double, MAX_REFERENCE_SAMPLES);
    guint count = 0, stride = cells->len / MAX_REFERENCE_SAMPLES + 1;
    for (guint i = 0; i < cells->len; i += stride) {
        const LrFabricCell *cell = &g_array_index(cells, LrFabricCell, i);
        if (is_within_class(layout, cell) &&
            layout->hardware_classes[cell->nodes[0]] == hardware_class &&
            lr_fabric_cell_get_bandwidth(cell) >= thresholds->criteria.slow_below * estimate)
            values[count++] = lr_fabric_cell_get_bandwidth(cell);
    }
    return count ? lr_compute_median(values, count) : estimate;
}

static void compute_references(LrFabricThresholds *thresholds, const GArray *cells)
{
    const LrFabricLayout *layout = thresholds->layout;
    g_autofree NodeBest *nodes = find_best_results(layout, cells);
    guint class_count = 0;
    for (guint node = 0; node < layout->nodes->len; node++)
        class_count = MAX(class_count, layout->hardware_classes[node] + 1);
    thresholds->class_gbs = g_new(double, class_count);
    for (guint i = 0; i < class_count; i++)
        thresholds->class_gbs[i] = compute_class_bandwidth(
            thresholds, cells, i, estimate_class_bandwidth(layout, nodes, i));
}

static double get_absolute_threshold(const LrFabricThresholds *thresholds, guint node)
{
    const LrFabricCriteria *criteria = &thresholds->criteria;
    if (criteria->has_target)
        return criteria->min_gbs;
    const LrFabricNic *nic = lr_fabric_layout_get_nic(thresholds->layout, node, thresholds->rail);
    return fmax(criteria->min_gbs, nic->rate_gbs * criteria->min_attainment);
}

static double get_node_threshold(const LrFabricThresholds *thresholds, guint node)
{
    double class_gbs = thresholds->class_gbs[thresholds->layout->hardware_classes[node]];
    return fmax(get_absolute_threshold(thresholds, node),
                class_gbs * thresholds->criteria.slow_below);
}

// A pair is no faster than its slower node. A node without a threshold leaves the pair without one.
double lr_fabric_thresholds_get(const LrFabricThresholds *thresholds, guint a, guint b)
{
    double first = thresholds->node_gbs[a], second = thresholds->node_gbs[b];
    return isnan(first) || isnan(second) ? NAN : MIN(first, second);
}

bool lr_fabric_thresholds_are_absolute(const LrFabricThresholds *thresholds, guint node)
{
    return get_absolute_threshold(thresholds, node) > 0;
}

LrFabricThresholds *lr_fabric_thresholds_apply(const LrFabricLayout *layout, guint rail,
                                               const LrFabricCriteria *criteria, GArray *cells,
                                               guint load_round_count)
{
    LrFabricThresholds *thresholds = g_new(LrFabricThresholds, 1);
    *thresholds = (LrFabricThresholds){.layout = layout, .rail = rail, .criteria = *criteria};
    guint load_count = cells->len;
    while (load_count > 0 &&
           g_array_index(cells, LrFabricCell, load_count - 1).round > load_round_count)
        load_count--;
    compute_references(thresholds, &(GArray){cells->data, load_count ?: cells->len});
    thresholds->node_gbs = g_new(double, layout->nodes->len);
    for (guint node = 0; node < layout->nodes->len; node++)
        thresholds->node_gbs[node] = get_node_threshold(thresholds, node);
    LR_FOREACH_VALUE (LrFabricCell, cell, cells) {
        if (cell->outcome == LR_MEASUREMENT_NO_RESULT ||
            cell->outcome == LR_MEASUREMENT_DATA_MISMATCH)
            continue;
        float bandwidth = lr_fabric_cell_get_bandwidth(cell);
        bool is_slow =
            bandwidth == 0 ||
            bandwidth < lr_fabric_thresholds_get(thresholds, cell->nodes[0], cell->nodes[1]);
        cell->outcome = is_slow ? LR_MEASUREMENT_SLOW : LR_MEASUREMENT_PASSED;
    }
    return thresholds;
}

void lr_fabric_thresholds_free(LrFabricThresholds *thresholds)
{
    g_free(thresholds->class_gbs);
    g_free(thresholds->node_gbs);
    g_free(thresholds);
}
