// Writes the outputs of an evaluated and masked report.
#pragma once

#include "report/write_options.h"

// Writes every output file, each atomically. Returns the view that they show, or null.
LrReportView *lr_report_write(const LrReport *report, const LrWriteOptions *options,
                              GError **error);
