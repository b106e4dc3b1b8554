#include "evaluate/gpu/matrix_checks.h"

#include "evaluate/coverage.h"
#include "evaluate/gpu/slow_parts.h"
#include "model/device_matrix.h"
#include "model/findings/gpu.h"
#include "model/test_id.h"
#include "util/statistics.h"

#include <math.h>

// Smaller copies are bound by their launch overhead.
constexpr guint64 MIN_COPY_BYTES = 16 << 20;
// The local copies of healthy MI300X GPUs in one node differ by 14%.
constexpr double LOCAL_LOW_FRACTION = 0.8;
// A host copy this much faster than most shows that they lack a PCIe generation or half the lanes.
constexpr double FASTER_LINK_FACTOR = 1.6;
constexpr guint MIN_LIKE_NODES = 3;
// With fewer of its pairs, an RVS action has selected them.
constexpr double MIN_LISTED_PAIR_FRACTION = 0.5;
// GPUs of an unknown model with this many of their pairs are a full mesh, even less one GPU of
// eight.
constexpr double MIN_MESH_PAIR_FRACTION = 0.75;
constexpr LrCopyPaths PATHS[] = {LR_PATH_PEER, LR_PATH_FROM_HOST, LR_PATH_TO_HOST, LR_PATH_LOCAL};

// The cells of one path in one matrix.
typedef struct {
    LrTest *test;
    const LrTable *table;
    const char *operation;
    LrCopyPaths path;
    LrGpuGrid grid;
    LrSeries **cells; // parallel to the grid's values; null where there is none
    bool is_unshared;
} PathCells;

static void free_path_cells(gpointer data)
{
    PathCells *cells = data;
    g_free(cells->grid.values);
    g_free(cells->cells);
    g_free(cells);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PathCells, free_path_cells)

static guint count_cells(const PathCells *cells)
{
    return cells->grid.gpu_count * cells->grid.gpu_count;
}

// Of a GPU's host copies the best counts, which is that with its own NUMA node. null for no cells.
static PathCells *collect_path(LrTest *test, const LrDeviceMatrix *matrix, LrCopyPaths path)
{
    guint gpu_count = matrix->gpu_count;
    g_autoptr(PathCells) result = g_new(PathCells, 1);
    *result = (PathCells){test,
                          matrix->table,
                          matrix->operation,
                          path,
                          {gpu_count, g_new(double, gpu_count *gpu_count)},
                          g_new0(LrSeries *, gpu_count * gpu_count),
                          matrix->paths & LR_PATH_UNSHARED};
    for (guint i = 0; i < count_cells(result); i++)
        result->grid.values[i] = NAN;
    bool has_cell = false;
    LR_FOREACH (LrSeries, cell, matrix->cells) {
        if (lr_matrix_cell_get_path(cell) != path)
            continue;
        int row = lr_matrix_cell_get_gpu_index(cell, LR_DIM_SOURCE_DEVICE);
        int column = lr_matrix_cell_get_gpu_index(cell, LR_DIM_DESTINATION_DEVICE);
        guint index = (row < 0 ? column : row) * gpu_count + (column < 0 ? row : column);
        double value = lr_matrix_cell_get_value(cell);
        if (!result->cells[index] || value > result->grid.values[index]) {
            result->grid.values[index] = value;
            result->cells[index] = cell;
        }
        has_cell = true;
    }
    return has_cell ? g_steal_pointer(&result) : nullptr;
}

static const LrFindingType *get_finding_type(LrCopyPaths path, LrSlowPartKind kind)
{
    if (kind == LR_SLOW_NODE)
        return LR_FINDING(all_gpus_slow);
    if (path == LR_PATH_PEER)
        return kind == LR_SLOW_GPU ? LR_FINDING(gpu_slow) : LR_FINDING(gpu_link_slow);
    return path == LR_PATH_LOCAL ? LR_FINDING(gpu_memory_slow) : LR_FINDING(gpu_host_link_slow);
}

static bool names_part(const LrFinding *finding, const LrFindingType *type, const LrSlowPart *part)
{
    double gpu = lr_finding_get_number(finding, "gpu");
    if (part->kind == LR_SLOW_LINK && lr_finding_is(finding, LR_FINDING(gpu_slow)))
        return gpu == part->gpu || gpu == part->peer;
    if (!lr_finding_is(finding, type))
        return false;
    return part->kind == LR_SLOW_NODE ||
           (gpu == part->gpu && (part->kind == LR_SLOW_GPU ||
                                 lr_finding_get_number(finding, "peer_gpu") == part->peer));
}

// A part is slow in several matrices and by several references, and is named once.
static void report_part(const PathCells *cells, const LrSlowPart *part, const char *reference)
{
    const LrFindingType *type = get_finding_type(cells->path, part->kind);
    LR_FOREACH (const LrFinding, finding, cells->test->findings)
        if (names_part(finding, type, part))
            return;
    bool is_link = part->kind == LR_SLOW_LINK, has_gpu = part->kind != LR_SLOW_NODE;
    LrLoggedGpu gpu = has_gpu ? lr_table_get_gpu(cells->table, part->gpu) : (LrLoggedGpu){};
    lr_test_add_finding(
        cells->test, type,
        LR_VALUES(LR_TEXT("operation", cells->operation), LR_TEXT("reference", reference),
                  LR_NUMBER("measured", cells->grid.values[part->cell_index], "GB/s"),
                  LR_NUMBER("expected", part->expected, "GB/s"), LR_TEXT("address", gpu.address),
                  LR_TEXT("peer_address",
                          is_link ? lr_table_get_gpu(cells->table, part->peer).address : nullptr),
                  LR_OPTIONAL_INTEGER("gpu", has_gpu, part->gpu),
                  LR_OPTIONAL_INTEGER("peer_gpu", is_link, part->peer)));
}

// Takes ownership of `parts`.
static void report_parts(const PathCells *cells, GArray *parts, const char *reference)
{
    LR_FOREACH_VALUE (LrSlowPart, part, parts) {
        report_part(cells, part, reference);
        if (cells->cells[part->cell_index])
            cells->cells[part->cell_index]->low_reference = part->expected;
    }
    g_array_unref(parts);
}

static void compare_with_expected(const PathCells *cells, const double *expected,
                                  double low_fraction, const char *reference)
{
    report_parts(cells, lr_grid_find_slow_parts(&cells->grid, expected, low_fraction), reference);
    for (guint i = 0; i < count_cells(cells); i++)
        if (cells->cells[i] && cells->grid.values[i] < low_fraction * expected[i])
            cells->cells[i]->low_reference = expected[i];
}

static double get_low_fraction(const PathCells *cells, const LrGridLevel *level)
{
    return cells->path == LR_PATH_LOCAL ? MIN(level->low_fraction, LOCAL_LOW_FRACTION)
                                        : level->low_fraction;
}

static bool has_equal_peers(const LrGpuSpec *gpu)
{
    return gpu && gpu->topology != LR_GPU_PCIE && gpu->topology != LR_GPU_PARTIAL_MESH;
}

static bool has_any_cell(const PathCells *cells, guint gpu)
{
    guint gpu_count = cells->grid.gpu_count;
    for (guint peer = 0; peer < gpu_count; peer++)
        if (cells->cells[gpu * gpu_count + peer] || cells->cells[peer * gpu_count + gpu])
            return true;
    return false;
}

// RVS prints only the copies that it ran, and its config may select GPUs and pairs.
static bool is_cell_list(const PathCells *cells)
{
    return g_strcmp0(cells->table->dims.value[LR_DIM_TOOL], LR_TOOL_RVS) == 0;
}

static bool has_measured_pairs(const PathCells *cells, double min_fraction)
{
    guint gpu_count = cells->grid.gpu_count, measured_count = 0;
    for (guint i = 0; i < count_cells(cells); i++)
        if (cells->cells[i])
            measured_count++;
    return measured_count >= min_fraction * gpu_count * (gpu_count - 1);
}

static bool is_cell_required(const PathCells *cells, guint row, guint column)
{
    if (cells->path != LR_PATH_PEER)
        return row == column && !is_cell_list(cells);
    if (row == column ||
        (is_cell_list(cells) && !(has_any_cell(cells, row) && has_any_cell(cells, column))))
        return false;
    // Other matrices may have one cell for both directions.
    return cells->is_unshared ||
           g_strcmp0(cells->table->dims.value[LR_DIM_TOOL], LR_TOOL_TRANSFERBENCH) == 0 ||
           !cells->cells[column * cells->grid.gpu_count + row];
}

// A cell that is N/A or 0 where the hardware has a path means that the path is lost. The cells that
// a damaged log lacks say nothing about a GPU.
static void zero_missing_cells(PathCells *cells)
{
    if (cells->table->status != LR_STATUS_OK ||
        lr_findings_find(cells->table->findings, LR_FINDING(matrix_row_invalid)) ||
        (is_cell_list(cells) && !has_measured_pairs(cells, MIN_LISTED_PAIR_FRACTION)))
        return;
    guint gpu_count = cells->grid.gpu_count;
    for (guint i = 0; i < count_cells(cells); i++)
        if (!cells->cells[i] && is_cell_required(cells, i / gpu_count, i % gpu_count))
            cells->grid.values[i] = 0;
}

// A GPU that RVS lists and did not measure is either deselected or unreachable.
static void report_unmeasured_gpus(const PathCells *cells)
{
    for (guint gpu = 0; gpu < cells->table->devices->gpus->len; gpu++)
        if (gpu >= cells->grid.gpu_count || !has_any_cell(cells, gpu))
            lr_test_add_finding(
                cells->test, LR_FINDING(gpu_not_measured),
                LR_VALUES(LR_TEXT("operation", cells->operation), LR_INTEGER("gpu", gpu)));
}

static double select_reference(const PathCells *cells, const LrGridLevel *level)
{
    double best = 0;
    for (guint i = 0; cells->path & (LR_PATH_FROM_HOST | LR_PATH_TO_HOST) && i < count_cells(cells);
         i++)
        best = fmax(best, cells->grid.values[i]);
    // Concurrent copies share the uplinks of PCIe switches unevenly.
    return cells->is_unshared && best > FASTER_LINK_FACTOR * level->reference ? best
                                                                              : level->reference;
}

static void compare_within_matrix(PathCells *cells, const LrGpuSpec *gpu)
{
    static const char reference[] = "the rest of the matrix";
    LrGridLevel level = lr_grid_compute_level(&cells->grid);
    bool is_model_unknown = !gpu && !cells->table->dims.value[LR_DIM_GPU];
    if (cells->path == LR_PATH_PEER && !has_equal_peers(gpu) &&
        !(is_model_unknown && level.is_uniform)) {
        guint irregular_count;
        report_parts(cells, lr_grid_find_slow_parts_in_tiers(&cells->grid, &irregular_count),
                     reference);
        if (irregular_count)
            lr_test_add_finding(cells->test, LR_FINDING(gpu_matrix_irregular),
                                LR_VALUES(LR_TEXT("operation", cells->operation),
                                          LR_INTEGER("gpu_count", irregular_count)));
        return;
    }
    if (cells->path != LR_PATH_PEER || has_equal_peers(gpu) ||
        has_measured_pairs(cells, MIN_MESH_PAIR_FRACTION))
        zero_missing_cells(cells);
    if (cells->path == LR_PATH_PEER && is_cell_list(cells))
        report_unmeasured_gpus(cells);
    g_autofree double *expected = g_new(double, count_cells(cells));
    level.reference = select_reference(cells, &level);
    for (guint i = 0; i < count_cells(cells); i++)
        expected[i] = level.reference;
    compare_with_expected(cells, expected, get_low_fraction(cells, &level), reference);
}

// GB/s of one copy; NAN where the hardware does not determine it.
static double compute_link_rate(const PathCells *cells, const LrGpuSpec *gpu,
                                const LrHardware *hardware)
{
    if (cells->path == LR_PATH_LOCAL)
        return NAN;
    // Many hosts are a PCIe generation behind their GPUs, which halves the rate.
    if (cells->path != LR_PATH_PEER)
        return hardware->gpu_pcie_rate_gbs ?: gpu ? gpu->nic_rate_gbs / 2 : NAN;
    if (!has_equal_peers(gpu))
        return NAN;
    guint gpu_count = MAX(cells->grid.gpu_count, hardware->gpus_per_node);
    bool is_switched = gpu->topology == LR_GPU_SWITCHED ||
                       (gpu->topology == LR_GPU_SWITCHED_OR_MESH && gpu_count > 4);
    return is_switched ? gpu->usable_rate_gbs : gpu->peer_rate_gbs;
}

static void set_target(LrSeries *cell, double target, const char *origin)
{
    g_autofree double *sol = g_new(double, cell->point_count);
    for (guint i = 0; i < cell->point_count; i++)
        sol[i] = target;
    cell->sol = lr_intern_bytes(sol, cell->point_count * sizeof *sol);
    cell->sol_origin = origin;
}

static void compare_with_link_rate(const PathCells *cells, const LrGpuSpec *gpu,
                                   const LrCriteria *criteria)
{
    double rate = compute_link_rate(cells, gpu, &criteria->hardware);
    g_autofree double *expected = g_new(double, count_cells(cells));
    for (guint i = 0; i < count_cells(cells); i++) {
        LrSeries *cell = cells->cells[i];
        // A cell with a configured target has been evaluated against that.
        bool is_covered = cell && !cell->sol && !isnan(rate) && cell->sizes[0] >= MIN_COPY_BYTES;
        expected[i] = is_covered ? rate : NAN;
        if (!is_covered)
            continue;
        set_target(cell, rate,
                   lr_intern_string(cells->path == LR_PATH_PEER
                                        ? "The usable rate of the GPUs' links."
                                        : "The usable rate of the GPU's PCIe link."));
        if (criteria->min_attainment <= 0)
            continue;
        LrChecks check = criteria->hardware.is_configured ? LR_CHECK_TARGET : LR_CHECK_DERIVED;
        lr_coverage_require(cells->test, cell, check);
        lr_coverage_mark_applied(cells->test, cell, check);
    }
    compare_with_expected(cells, expected, criteria->min_attainment, "the link's usable rate");
}

// The paths of the table's matrices that are evaluated, as PathCells.
static GPtrArray *collect_paths(LrTest *test, const LrTable *table)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(free_path_cells);
    g_autoptr(GPtrArray) matrices = lr_table_list_matrices(table);
    LR_FOREACH (const LrDeviceMatrix, matrix, matrices) {
        for (guint i = 0; i < G_N_ELEMENTS(PATHS); i++) {
            PathCells *cells =
                matrix->paths & PATHS[i] ? collect_path(test, matrix, PATHS[i]) : nullptr;
            if (cells)
                g_ptr_array_add(paths, cells);
        }
    }
    return paths;
}

static void check_gpu_count(LrTest *test, const GPtrArray *paths, const LrCriteria *criteria)
{
    double stated_count = json_number_value(
        json_object_get(json_object_get(criteria->json, "hardware"), "gpus_per_node"));
    guint gpu_count = 0;
    LR_FOREACH (const PathCells, cells, paths)
        gpu_count = MAX(gpu_count, cells->grid.gpu_count);
    if (gpu_count && gpu_count < stated_count)
        lr_test_add_finding(
            test, LR_FINDING(gpu_count_below_stated),
            LR_VALUES(LR_INTEGER("measured", gpu_count), LR_INTEGER("expected", stated_count)));
}

double lr_check_device_matrices(LrTest *test, const LrTable *table, const LrCriteria *criteria)
{
    const LrGpuSpec *gpu =
        lr_gpu_spec_find(table->dims.value[LR_DIM_GPU]) ?: criteria->hardware.gpu;
    g_autoptr(GPtrArray) paths = collect_paths(test, table);
    check_gpu_count(test, paths, criteria);
    LR_FOREACH (PathCells, cells, paths) {
        // The rest of the matrix goes first, as it names the part more exactly.
        if (criteria->min_attainment > 0)
            compare_within_matrix(cells, gpu);
        if (cells->is_unshared)
            compare_with_link_rate(cells, gpu, criteria);
    }
    double attainment = NAN;
    LR_FOREACH (const LrSeries, cell, table->series)
        if (cell->sol && cell->metric == LR_METRIC_BANDWIDTH)
            attainment = fmin(attainment, lr_matrix_cell_get_value(cell) / cell->sol[0]);
    if (table->series->len && isnan(attainment))
        lr_coverage_add_gap(test, lr_criteria_requests_general_target(criteria),
                            LR_FINDING(gpu_matrix_without_target), nullptr);
    return attainment;
}

// Equal for the same matrix on like nodes.
static char *build_comparison_key(const PathCells *cells)
{
    const LrSeries *cell = nullptr;
    for (guint i = 0; !cell; i++)
        cell = cells->cells[i];
    const char *const *dims = cell->dims->value;
    return g_strdup_printf("%p %p %p %p %p %p %p %u %u %" G_GUINT64_FORMAT, dims[LR_DIM_TOOL],
                           cells->operation, dims[LR_DIM_BACKEND], dims[LR_DIM_BANDWIDTH_BASIS],
                           dims[LR_DIM_GPU], (void *)cells->test->derived_hardware,
                           lr_test_get_kind(cells->test).parameters, cells->path,
                           cells->grid.gpu_count, cell->sizes[0]);
}

static void compare_like_nodes(const GPtrArray *group)
{
    guint cell_count = count_cells(group->pdata[0]);
    g_autofree double *expected = g_new(double, cell_count), *samples = g_new(double, group->len);
    for (guint i = 0; i < cell_count; i++) {
        guint sample_count = 0;
        LR_FOREACH (const PathCells, cells, group)
            if (cells->cells[i])
                samples[sample_count++] = cells->grid.values[i];
        expected[i] =
            sample_count >= MIN_LIKE_NODES ? lr_compute_median(samples, sample_count) : NAN;
    }
    // The typical scatter between nodes widens the threshold, as that within a matrix does.
    g_autoptr(GArray) deviations = g_array_new(false, false, sizeof(double));
    LR_FOREACH (const PathCells, cells, group) {
        for (guint i = 0; i < cell_count; i++) {
            double deviation = fabs(cells->grid.values[i] / expected[i] - 1);
            if (!isnan(deviation))
                g_array_append_val(deviations, deviation);
        }
    }
    double scatter =
        deviations->len ? lr_compute_median((double *)deviations->data, deviations->len) : 0;
    LR_FOREACH (const PathCells, cells, group) {
        LrGridLevel level = {.low_fraction = lr_compute_low_fraction(scatter * LR_MAD_TO_SIGMA)};
        compare_with_expected(cells, expected, get_low_fraction(cells, &level),
                              "the median of like nodes");
    }
}

void lr_compare_device_matrices(LrReport *report, const GPtrArray *criteria_by_test)
{
    g_autoptr(GPtrArray) all_paths = g_ptr_array_new_with_free_func(free_path_cells);
    LR_FOREACH (LrTest, test, report->tests) {
        const LrCriteria *criteria = criteria_by_test->pdata[test_index];
        LR_FOREACH (const LrTable, table, test->tables)
            if (table->devices && table->status == LR_STATUS_OK && criteria->min_attainment > 0)
                g_ptr_array_extend_and_steal(all_paths, collect_paths(test, table));
    }
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    LR_FOREACH (PathCells, cells, all_paths) {
        g_autofree char *key = build_comparison_key(cells);
        GPtrArray *group = g_hash_table_lookup(by_key, key);
        if (!group) {
            g_ptr_array_add(groups, group = g_ptr_array_new());
            g_hash_table_insert(by_key, g_steal_pointer(&key), group);
        }
        g_ptr_array_add(group, cells);
    }
    LR_FOREACH (const GPtrArray, group, groups)
        if (group->len >= MIN_LIKE_NODES)
            compare_like_nodes(group);
}
