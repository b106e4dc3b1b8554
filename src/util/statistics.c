#include "util/statistics.h"

#include <math.h>

static int compare_values(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

double lr_compute_median(double *values, guint count)
{
    qsort(values, count, sizeof *values, compare_values);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

// Hoare's selection: no element before `rank` is greater than it afterwards.
static void partition_at_rank(double *values, guint count, int rank)
{
    for (int low = 0, high = (int)count - 1; low < high;) {
        double pivot = values[rank];
        int left = low, right = high;
        while (left <= right) {
            while (values[left] < pivot)
                left++;
            while (pivot < values[right])
                right--;
            if (left > right)
                break;
            double swapped = values[left];
            values[left++] = values[right];
            values[right--] = swapped;
        }
        if (right < rank)
            low = left;
        if (rank < left)
            high = right;
    }
}

double lr_select_median(double *values, guint count)
{
    guint upper = count / 2;
    partition_at_rank(values, count, (int)upper);
    if (count % 2)
        return values[upper];
    double lower = values[0];
    for (guint i = 1; i < upper; i++)
        lower = MAX(lower, values[i]);
    return (lower + values[upper]) / 2;
}

double lr_compute_quantile(double *values, guint count, double fraction)
{
    qsort(values, count, sizeof *values, compare_values);
    return values[(guint)(fraction * (count - 1))];
}

double lr_compute_log_sigma(double *values, guint count, double median)
{
    for (guint i = 0; i < count; i++)
        values[i] = fabs(log(values[i] / median));
    return LR_MAD_TO_SIGMA * lr_compute_median(values, count);
}
