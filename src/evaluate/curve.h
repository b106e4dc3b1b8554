// The shape of a bandwidth curve: its plateau, and dips in it. docs/targets.md has the calibration.
#pragma once

#include "evaluate/evaluate_private.h"

// The size from which a healthy sweep has reached its full bandwidth.
guint64 lr_get_large_message_size(const LrCriteria *criteria, const LrDims *dims);
// Whether `size` is at least `threshold`, allowing for rounding to a multiple of the rank count.
bool lr_size_reaches(guint64 size, guint64 threshold);

// Whether the bandwidth has stopped growing over the last factor of four in size.
bool lr_sweep_ends_on_plateau(const LrSweep *sweep);
// The sample with the highest value.
const LrSample *lr_sweep_find_peak(const LrSweep *sweep);
// The fraction of its full bandwidth that any healthy GPU collective reaches by `size`; or 0.
double lr_compute_size_floor(guint64 size, guint64 large_message_bytes);

// Fails a collapse at the largest size and a deep dip before it. Needs no target.
void lr_check_curve_shape(const LrSeriesContext *context);
// Fails a dip below `required_gbs` at sizes where the curve should have reached it. Returns whether
// it did.
bool lr_check_dips_below_target(const LrSeriesContext *context, double required_gbs);
