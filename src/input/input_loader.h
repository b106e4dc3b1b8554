// Loads the operands of `report` and of --baseline.
#pragma once

#include "model/report.h"

typedef struct {
    const char *operation; // --operation; or null
    // Standard input and the members of archives are stored here, so that every LrFile has a path.
    // It is created on first use, serves one call, and is removed by the caller.
    const char *temp_directory;
    const char *excluded_directory; // the output directory, which is not searched; or null
} LrInputOptions;

// Appends an unevaluated test per log, in order. `paths` are files, "-", directories and archives;
// the last two may contain run directories and CloudAI's result directories.
bool lr_inputs_read(const char *const *paths, const LrInputOptions *options, LrReport *report,
                    GError **error);

// `report` has the unevaluated tests of the log or result directory at `path`.
typedef bool (*LrInputVisitFunc)(LrReport *report, const char *path, const char *source,
                                 gpointer data, GError **error);
// Finds the same inputs, and gives each a report of its own.
bool lr_inputs_visit(const char *const *paths, const LrInputOptions *options,
                     LrInputVisitFunc visit, gpointer data, GError **error);
