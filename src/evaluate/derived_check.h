// The cases in which a ceiling says nothing about the health of the hardware.
#pragma once

#include "evaluate/evaluate_private.h"
#include "evaluate/layout.h"

// Why the ceiling of a series is shown but not enforced, as an interned phrase; else null.
const char *lr_find_ceiling_exemption(const LrSeriesContext *context, const LrLayout *layout);
