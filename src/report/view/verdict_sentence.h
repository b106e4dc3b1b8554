// The sentence after the headline: the counts of tests or nodes, and the attainment.
#pragma once

#include "model/report.h"

char *lr_report_format_verdict_sentence(const LrReport *report);
