// Turns an analyzed history into a report, so that it has the same outputs as any other.
#pragma once

#include "model/report.h"

// Takes ownership of `history`. The report has a test for each group of trends.
LrReport *lr_history_build_report(LrHistory *history);
