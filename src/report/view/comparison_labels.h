// Labels the runs of a group with the fewest properties that distinguish them.
#pragma once

#include "report/view/comparison_group.h"

// Sets the group's context, kinds and sweep properties, and each run's label and detail.
void lr_comparison_group_set_labels(LrComparisonGroup *group);
// A dimension as text for a label: "16 ranks", "from vram".
char *lr_dim_format_label(LrDim dim, const char *value);
