// Resolves --label and the names of input directories, and finds the tests that repeat each other.
#pragma once

#include "model/report.h"

typedef struct {
    guint repeat_set;  // equal for the tests that are drawn as repeats of one run
    const char *label; // from --label; or null
    const char
        *series_name; // interned: the name of its input directory, if directories are compared
} LrTestLabel;

// Returns an entry per test. Adds a message to `errors` if the number of plain `labels` is wrong.
// Unless `is_strict`, fewer labels than tests are accepted.
LrTestLabel *lr_test_labels_new(const LrReport *report, GStrv labels, bool is_strict,
                                GPtrArray *errors);
