// What the readers' fuzz targets share. tests/logs is a good first corpus.
#pragma once

#include "model/finding.h"
#include "parse/parser.h"

#include <math.h>

// Parses the input after `opening`, which leads into one reader, and checks the model's promises.
static inline int fuzz_reader(const char *opening, const guint8 *data, size_t size)
{
    LrParser *parser = lr_parser_new(&(LrParseHints){.name = "gather.log"});
    lr_parser_feed(parser, opening, strlen(opening), nullptr);
    lr_parser_feed(parser, (const char *)data, size / 2, nullptr);
    lr_parser_feed(parser, (const char *)data + size / 2, size - size / 2, nullptr);
    g_autoptr(LrParsedLog) log = lr_parser_finish(parser);
    LR_FOREACH (LrTable, table, log->tables) {
        g_assert(table->status <= log->status);
        g_assert(table->status == LR_STATUS_OK ? table->row_count > 0
                                               : table->findings->len || table->needs_no_rows);
        LR_FOREACH (LrFinding, finding, table->findings)
            g_assert(g_utf8_validate(finding->text, -1, nullptr));
        LR_FOREACH (LrSeries, series, table->series) {
            for (LrDim dim = 0; dim < LR_DIM_COUNT; dim++)
                g_assert(!series->dims->value[dim] ||
                         g_utf8_validate(series->dims->value[dim], -1, nullptr));
            for (guint i = 0; i < series->point_count; i++) {
                double value = series->values[i];
                g_assert(isfinite(value) && value >= 0);
            }
        }
    }
    return 0;
}
