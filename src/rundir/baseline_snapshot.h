// A baseline's measurements as JSON, so that a run outlives the files that it was compared with.
#pragma once

#include "model/report.h"

json_t *lr_baseline_snapshot_encode(const LrReport *baseline);
LrReport *lr_baseline_snapshot_decode(json_t *snapshot, GError **error);
