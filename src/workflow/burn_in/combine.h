// Adds the later iterations of each burn-in in a report to its verdicts.
#pragma once

#include "model/report.h"

// Loads and evaluates the run in `directory`.
typedef LrReport *(*LrIterationLoadFunc)(const char *directory, gpointer data, GError **error);

// `report` is evaluated. It gains the timeline, and the files of the iterations that changed it.
bool lr_burn_in_combine(LrReport *report, LrIterationLoadFunc load, gpointer data, GError **error);
