// Packs the results of one kind of pair test for the page, at under three bytes per pair.
// web/core/pair_matrix.js decodes them.
#pragma once

#include "report/html/writer.h"

// In ascending order of severity, as OUTCOMES in web/core/pair_matrix.js.
typedef enum {
    LR_HTML_OUTCOME_PASSED,
    LR_HTML_OUTCOME_CONTENTION,
    LR_HTML_OUTCOME_SLOW,
    LR_HTML_OUTCOME_CRASH,
    LR_HTML_OUTCOME_DATA_MISMATCH,
    LR_HTML_OUTCOME_COUNT,
} LrHtmlOutcome;

typedef struct {
    guint a, b; // node indexes, in either order
    guint test_index;
    LrHtmlOutcome outcome;
    double bandwidth_gbs; // or NAN
} LrHtmlPairResult;

// A `PairMatrix` of `results`. At most `max_listed` of them, the worst first, are also listed with
// their exact bandwidth and their test.
json_t *lr_html_build_pair_matrix(const LrHtmlWriter *page, const char *kind, const GArray *results,
                                  guint node_count, guint max_listed);
