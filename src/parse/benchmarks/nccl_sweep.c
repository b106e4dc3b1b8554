#include "parse/benchmarks/nccl_sweep.h"

#include "model/findings/table.h"

#include <math.h>

// A smaller size may be rounded to a multiple of the rank count, by any proportion. A missing row
// of such a size changes the average.
constexpr guint64 MIN_EXACT_BYTES = 1 << 20;
constexpr guint64 MAX_STEP_FACTOR = 1 << 20;

static guint64 parse_parameter(const char *text, const char *name, char **end)
{
    const char *start = strstr(text, name) ?: name;
    start += strlen(name);
    return g_ascii_strtoull(start + strspn(start, ": "), end, 10);
}

void lr_nccl_sweep_parse_parameters(LrNcclSweep *sweep, const char *text)
{
    char *unit;
    sweep->min_bytes = parse_parameter(text, "minBytes", nullptr);
    sweep->max_bytes = parse_parameter(text, "maxBytes", nullptr);
    guint64 step = parse_parameter(text, "step", &unit);
    if (g_str_has_prefix(unit, "(factor)") && step > 1 && step <= MAX_STEP_FACTOR)
        sweep->step_factor = step;
}

void lr_nccl_sweep_add_size(LrNcclSweep *sweep, guint64 size)
{
    // Rounding down cannot double the step.
    if (sweep->step_factor && !sweep->missing_size && sweep->last_size >= MIN_EXACT_BYTES &&
        size / (2 * sweep->step_factor) >= sweep->last_size)
        sweep->missing_size = sweep->last_size * sweep->step_factor;
    sweep->first_size = sweep->first_size ?: size;
    sweep->last_size = size;
}

// Returns 0 if none is missing.
static guint64 find_missing_size(const LrNcclSweep *sweep)
{
    guint64 factor = sweep->step_factor;
    if (!factor || sweep->missing_size)
        return sweep->missing_size;
    if (sweep->min_bytes >= MIN_EXACT_BYTES && sweep->first_size / factor >= sweep->min_bytes)
        return sweep->min_bytes;
    // The requested size of the last row, before rounding.
    guint64 requested = MAX(sweep->min_bytes, 1);
    while (requested < sweep->last_size && requested <= sweep->max_bytes / factor)
        requested *= factor;
    bool has_next = requested <= sweep->max_bytes / factor;
    return has_next && sweep->last_size >= MIN_EXACT_BYTES ? requested * factor : 0;
}

void lr_nccl_sweep_check(const LrNcclSweep *sweep, LrTable *table)
{
    if (isnan(table->printed_average) || !sweep->busbw_count || table->invalid_cell_count ||
        table->unreadable_row_count)
        return;
    double mean = sweep->busbw_sum / (double)sweep->busbw_count;
    guint64 missing_size = find_missing_size(sweep);
    // The rows have two decimals, or four significant digits.
    if (fabs(mean - table->printed_average) > 0.01 + 0.002 * mean)
        lr_table_add_finding(table, LR_FINDING(average_mismatch),
                             LR_VALUES(LR_NUMBER("measured", mean, "GB/s"),
                                       LR_NUMBER("expected", table->printed_average, "GB/s")));
    else if (missing_size)
        lr_table_add_finding(table, LR_FINDING(row_missing),
                             LR_VALUES(LR_SIZE("size_bytes", missing_size)));
}
