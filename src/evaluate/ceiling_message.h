// Formats a ceiling's terms and gaps as text.
#pragma once

#include "evaluate/ceiling.h"

// The arithmetic of a ceiling that has no gap, as one interned sentence.
const char *lr_ceiling_format(const LrCeiling *ceiling, const LrLayout *layout);

typedef struct {
    const char *situation; // "a run between nodes"
    const char *missing;   // the keys to set: "nics and nic_gbps"
} LrCeilingGapText;

const LrCeilingGapText *lr_ceiling_gap_get_text(LrCeilingGap gap);
const char *lr_excess_cause_to_string(LrExcessCause cause);
