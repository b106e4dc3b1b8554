#include "evaluate/evaluate_private.h"
#include "model/findings/log.h"

// One log may contain many tables, so the text of a finding about a line starts with its location.
static void add_table_finding(LrTest *test, const LrTable *table, const LrFinding *source)
{
    const LrFindingType type = {
        .code = source->code, .severity = source->severity, .category = source->category};
    LrFinding *finding = lr_test_add_finding(test, &type, source->values);
    if (!finding)
        return;
    const char *operation = source->line ? table->dims.value[LR_DIM_OPERATION] : nullptr;
    finding->text =
        lr_format_message("[{operation}, ][line {line}: ]{message}",
                          LR_VALUES(LR_TEXT("message", source->text), LR_LINE(source->line),
                                    LR_TEXT("operation", operation)));
    finding->cause = g_strdup(source->cause);
    finding->action = g_strdup(source->action);
}

static void add_diagnostic_finding(LrTest *test, const LrTable *table, LrParseDiagnosticKind kind)
{
    LR_FOREACH (LrParseDiagnostic, diagnostic, table->diagnostics) {
        if (diagnostic->kind != kind)
            continue;
        g_autoptr(LrFinding) finding =
            kind == LR_DIAGNOSTIC_UNREADABLE
                ? lr_finding_new(LR_FINDING(unreadable_rows),
                                 LR_VALUES(LR_INTEGER("row_count", table->unreadable_row_count),
                                           LR_TEXT("line_text", diagnostic->text),
                                           LR_LINE(diagnostic->line)))
                : lr_finding_new(
                      LR_FINDING(benchmark_warning),
                      LR_VALUES(LR_TEXT("line_text", diagnostic->text), LR_LINE(diagnostic->line)));
        add_table_finding(test, table, finding);
        return;
    }
}

void lr_check_status(LrTest *test, const LrTable *table)
{
    LR_FOREACH (LrFinding, finding, table->findings)
        add_table_finding(test, table, finding);
    add_diagnostic_finding(test, table, LR_DIAGNOSTIC_UNREADABLE);
    add_diagnostic_finding(test, table, LR_DIAGNOSTIC_WARNING);
}

const LrSeries *lr_table_find_primary_series(const LrTable *table)
{
    for (LrMetric metric = LR_METRIC_BANDWIDTH; metric <= LR_METRIC_LATENCY; metric++)
        LR_FOREACH (const LrSeries, series, table->series)
            if (series->metric == metric && series->point_count)
                return series;
    return nullptr;
}
