// The results of a burn-in over time.
#pragma once

#include <glib.h>

// One stage in one iteration.
typedef struct {
    guint iteration;            // from 1
    const char *stage;          // interned
    double elapsed_seconds;     // of the burn-in, at the end of the iteration
    double min_gbs, median_gbs; // over the stage's results; or NAN
    guint error_count;          // results that failed; without tests, nodes that did not pass
} LrTimelinePoint;
