// The table of files that are derived from a report. The output directory and the bundle both
// contain them.
#pragma once

#include "report/view/report_view.h"
#include "util/atomic_file.h"

typedef struct {
    const char *name;
    LrWriteFunc write;                          // takes an LrReportView
    bool (*is_present)(const LrReport *report); // null: always
    bool has_links;                             // so the bundle needs its own rendering
} LrOutput;

// Ends with a row without a name.
extern const LrOutput lr_outputs[];

bool lr_output_is_present(const LrOutput *output, const LrReport *report);
