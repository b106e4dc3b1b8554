// The one definition of "the same test", for baselines, outliers and history.
#pragma once

#include "model/test.h"

// Strings are interned and never null, so equal values are equal pointers.
typedef struct {
    const char *suite;
    const char *name;
    const char *parameters; // one "name=value" a line
} LrTestId;

// Equal for all repeats of a test and, in a validation, for all its hosts and rounds.
LrTestId lr_test_get_id(const LrTest *test);
// The same for a baseline's test, whose stage is not stored: `is_validation` says whether the test
// that it is compared with belongs to a validation.
LrTestId lr_test_get_id_in_context(const LrTest *test, bool is_validation);
// Like lr_test_get_id(), without the name of a standalone log, which is only that of its file.
LrTestId lr_test_get_kind(const LrTest *test);

// The table's hosts, sorted, as one interned string; null if it lists none. Runs are repeats of
// each other only if their keys are equal.
const char *lr_table_get_host_key(const LrTable *table);

// For a GHashTable keyed by LrTestId.
guint lr_test_id_hash(gconstpointer data);
gboolean lr_test_id_equal(gconstpointer a, gconstpointer b);
