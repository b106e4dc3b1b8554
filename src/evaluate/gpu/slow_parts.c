#include "evaluate/gpu/slow_parts.h"

#include <math.h>

// Healthy host copies of one node differ by up to 9%, and a part that lost 15% must be found.
constexpr double LOW_FRACTION = 0.89;
// The threshold recedes by this multiple of the spread of the best cells, down to the minimum.
constexpr double SPREAD_FACTOR = 3;
constexpr double MIN_LOW_FRACTION = 0.5;
// Of a GPU's cells, or of all cells, the fraction that makes them low as a whole.
constexpr double MOST_CELLS = 0.6;

static int compare_descending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a < b) - (a > b);
}

static double get_value(const LrGpuGrid *grid, guint row, guint column)
{
    return grid->values[row * grid->gpu_count + column];
}

double lr_compute_low_fraction(double spread)
{
    return CLAMP(1 - SPREAD_FACTOR * spread, MIN_LOW_FRACTION, LOW_FRACTION);
}

LrGridLevel lr_grid_compute_level(const LrGpuGrid *grid)
{
    guint cell_count = grid->gpu_count * grid->gpu_count, count = 0;
    g_autofree double *sorted = g_new(double, cell_count);
    for (guint i = 0; i < cell_count; i++)
        if (grid->values[i] > 0)
            sorted[count++] = grid->values[i];
    if (!count)
        return (LrGridLevel){NAN, LOW_FRACTION, false};
    qsort(sorted, count, sizeof *sorted, compare_descending);
    double reference = sorted[(count - 1) / 4];
    double spread = (sorted[count / 16] - sorted[(count - 1) / 3]) / reference;
    double low_fraction = lr_compute_low_fraction(spread);
    return (LrGridLevel){reference, low_fraction,
                         sorted[(count - 1) / 2] >= reference * low_fraction};
}

// Tracks the low cells that no part explains yet.
typedef struct {
    const LrGpuGrid *grid;
    const double *expected;
    bool *is_low;
    GArray *parts;
} Search;

static double get_ratio(const Search *search, guint index)
{
    return search->grid->values[index] / search->expected[index];
}

static bool part_has_cell(const LrSlowPart *part, guint row, guint column)
{
    switch (part->kind) {
    case LR_SLOW_GPU:
        return row == part->gpu || column == part->gpu;
    case LR_SLOW_LINK:
        return MIN(row, column) == part->gpu && MAX(row, column) == part->peer;
    default:
        return true;
    }
}

static void add_part(Search *search, LrSlowPart part)
{
    guint gpu_count = search->grid->gpu_count;
    double lowest = INFINITY;
    for (guint i = 0; i < gpu_count * gpu_count; i++) {
        if (!search->is_low[i] || !part_has_cell(&part, i / gpu_count, i % gpu_count))
            continue;
        search->is_low[i] = false;
        if (get_ratio(search, i) < lowest) {
            lowest = get_ratio(search, i);
            part.cell_index = i;
            part.expected = search->expected[i];
        }
    }
    g_array_append_val(search->parts, part);
}

// `stride` is 1 along a row and the GPU count along a column. One cell is a link, not a line.
static bool is_line_low(const Search *search, guint first, guint stride)
{
    guint low_count = 0, measured_count = 0;
    for (guint i = first, left = search->grid->gpu_count; left--; i += stride) {
        if (!isnan(search->grid->values[i]))
            measured_count++;
        if (search->is_low[i])
            low_count++;
    }
    return low_count > 1 && low_count > MOST_CELLS * measured_count;
}

static bool is_gpu_low(const Search *search, guint gpu)
{
    guint gpu_count = search->grid->gpu_count;
    return search->is_low[gpu * gpu_count + gpu] || is_line_low(search, gpu * gpu_count, 1) ||
           is_line_low(search, gpu, gpu_count);
}

// The GPU whose low cells are the most of its row or column; -1 for none. Two slow GPUs of four
// make the others' rows look low too, so the worst goes first.
static int find_lowest_gpu(const Search *search)
{
    guint gpu_count = search->grid->gpu_count, most = 0;
    int lowest = -1;
    for (guint gpu = 0; gpu < gpu_count; gpu++) {
        guint low_count = 0;
        for (guint peer = 0; peer < gpu_count; peer++)
            if (search->is_low[gpu * gpu_count + peer] || search->is_low[peer * gpu_count + gpu])
                low_count++;
        if (low_count > most && is_gpu_low(search, gpu)) {
            most = low_count;
            lowest = (int)gpu;
        }
    }
    return lowest;
}

static bool are_all_gpus_low(const Search *search)
{
    guint gpu_count = search->grid->gpu_count, low_count = 0;
    for (guint gpu = 0; gpu < gpu_count; gpu++)
        if (is_gpu_low(search, gpu))
            low_count++;
    return gpu_count > 2 && low_count == gpu_count;
}

GArray *lr_grid_find_slow_parts(const LrGpuGrid *grid, const double *expected, double low_fraction)
{
    guint gpu_count = grid->gpu_count, cell_count = gpu_count * gpu_count;
    g_autofree bool *is_low = g_new(bool, cell_count);
    Search search = {grid, expected, is_low, g_array_new(false, false, sizeof(LrSlowPart))};
    bool has_low_cell = false;
    for (guint i = 0; i < cell_count; i++) {
        is_low[i] = grid->values[i] < low_fraction * expected[i];
        has_low_cell |= is_low[i];
    }
    if (!has_low_cell)
        return search.parts;
    if (are_all_gpus_low(&search))
        add_part(&search, (LrSlowPart){.kind = LR_SLOW_NODE});
    for (int gpu; (gpu = find_lowest_gpu(&search)) >= 0;)
        add_part(&search, (LrSlowPart){.kind = LR_SLOW_GPU, .gpu = gpu});
    for (guint i = 0; i < cell_count; i++) {
        guint row = i / gpu_count, column = i % gpu_count;
        if (is_low[i])
            add_part(&search, (LrSlowPart){.kind = LR_SLOW_LINK,
                                           .gpu = MIN(row, column),
                                           .peer = MAX(row, column)});
    }
    return search.parts;
}

// A GPU's rates in descending order, with 0 for a peer that it cannot reach. With `peer` as
// another GPU, that peer's rate is replaced by `substitute`.
static void sort_row(const LrGpuGrid *grid, guint gpu, guint peer, double substitute, double *row)
{
    for (guint i = 0; i < grid->gpu_count; i++)
        row[i] = i == peer && peer != gpu ? substitute : fmax(get_value(grid, gpu, i), 0);
    qsort(row, grid->gpu_count, sizeof *row, compare_descending);
}

// For each rank in a sorted row, the upper median over the GPUs.
static double *compute_profile(const LrGpuGrid *grid)
{
    guint gpu_count = grid->gpu_count;
    g_autofree double *rows = g_new(double, gpu_count *gpu_count),
                      *column = g_new(double, gpu_count);
    double *profile = g_new(double, gpu_count);
    for (guint gpu = 0; gpu < gpu_count; gpu++)
        sort_row(grid, gpu, gpu, 0, rows + gpu * gpu_count);
    for (guint rank = 0; rank < gpu_count; rank++) {
        for (guint gpu = 0; gpu < gpu_count; gpu++)
            column[gpu] = rows[gpu * gpu_count + rank];
        qsort(column, gpu_count, sizeof *column, compare_descending);
        profile[rank] = column[(gpu_count - 1) / 2];
    }
    return profile;
}

typedef struct {
    guint low_count;           // ranks below the profile
    double measured, expected; // at the first of them
} Deficit;

static Deficit compute_deficit(const LrGpuGrid *grid, const double *profile, guint gpu, guint peer,
                               double substitute)
{
    g_autofree double *row = g_new(double, grid->gpu_count);
    sort_row(grid, gpu, peer, substitute, row);
    Deficit deficit = {};
    for (guint rank = grid->gpu_count; rank--;)
        if (row[rank] > 0 && row[rank] < LOW_FRACTION * profile[rank])
            deficit = (Deficit){deficit.low_count + 1, row[rank], profile[rank]};
    return deficit;
}

// Whether the GPU's row would fit the profile if its link to `peer` had the missing rate.
static bool is_explained_by_link(const LrGpuGrid *grid, const double *profile, guint gpu,
                                 guint peer, double expected)
{
    return get_value(grid, gpu, peer) < LOW_FRACTION * expected &&
           !compute_deficit(grid, profile, gpu, peer, expected).low_count;
}

// The other end of the link that explains the deficit of `gpu`; -1 for none. Either that GPU has
// the same deficit, or the link is slow in one direction only.
static int find_slow_peer(const LrGpuGrid *grid, const double *profile, const Deficit *deficits,
                          guint gpu)
{
    double expected = deficits[gpu].expected;
    for (guint peer = 0; peer < grid->gpu_count; peer++) {
        if (peer == gpu || !is_explained_by_link(grid, profile, gpu, peer, expected))
            continue;
        if (deficits[peer].low_count
                ? is_explained_by_link(grid, profile, peer, gpu, expected)
                : get_value(grid, gpu, peer) < LOW_FRACTION * get_value(grid, peer, gpu))
            return (int)peer;
    }
    return -1;
}

static LrSlowPart describe_slow_gpu(const LrGpuGrid *grid, guint gpu, const Deficit *deficit)
{
    guint peer = 0;
    while (get_value(grid, gpu, peer) != deficit->measured)
        peer++;
    return (LrSlowPart){LR_SLOW_GPU, gpu, .cell_index = gpu * grid->gpu_count + peer,
                        .expected = deficit->expected};
}

GArray *lr_grid_find_slow_parts_in_tiers(const LrGpuGrid *grid, guint *irregular_count)
{
    guint gpu_count = grid->gpu_count;
    GArray *parts = g_array_new(false, false, sizeof(LrSlowPart));
    g_autofree double *profile = compute_profile(grid);
    g_autofree Deficit *deficits = g_new(Deficit, gpu_count);
    *irregular_count = 0;
    for (guint gpu = 0; gpu < gpu_count; gpu++) {
        deficits[gpu] = compute_deficit(grid, profile, gpu, gpu, 0);
        if (deficits[gpu].low_count > 1 && deficits[gpu].low_count > MOST_CELLS * (gpu_count - 1))
            g_array_append_vals(parts, (LrSlowPart[]){describe_slow_gpu(grid, gpu, &deficits[gpu])},
                                1);
    }
    // A slow GPU accounts for a low cell in every other row.
    if (parts->len)
        return parts;
    for (guint gpu = 0; gpu < gpu_count; gpu++) {
        int peer =
            deficits[gpu].low_count ? find_slow_peer(grid, profile, deficits, gpu) : (int)gpu;
        if (peer < 0) {
            (*irregular_count)++;
        } else if ((guint)peer > gpu || ((guint)peer < gpu && !deficits[peer].low_count)) {
            LrSlowPart link = {LR_SLOW_LINK, MIN(gpu, (guint)peer), MAX(gpu, (guint)peer),
                               gpu * gpu_count + peer, deficits[gpu].expected};
            g_array_append_val(parts, link);
        }
    }
    // Among GPUs that differ by design, a pair may well look like a slow link.
    if (*irregular_count)
        g_array_set_size(parts, 0);
    return parts;
}
