// The verdict, the results and a compact comparison, as text.
#pragma once

#include "report/view/report_view.h"

void lr_terminal_render(const LrReportView *view, bool color, GString *out);
