#include "model/top.h"

#include <math.h>

double lr_table_compute_largest_size_bandwidth(const LrTable *table, guint64 *size)
{
    guint64 top = 0;
    double sum = 0;
    guint count = 0;
    LR_FOREACH (LrSeries, series, table->series)
        for (guint i = 0; series->metric == LR_METRIC_BANDWIDTH && i < series->point_count; i++) {
            if (series->sizes[i] < top)
                continue;
            if (series->sizes[i] > top)
                sum = count = 0;
            top = series->sizes[i];
            sum += series->values[i];
            count++;
        }
    if (size)
        *size = top;
    return count ? sum / count : NAN;
}
