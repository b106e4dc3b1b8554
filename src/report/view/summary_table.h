// A small table of text, for the terminal and summary.md.
#pragma once

#include "util/base.h"

typedef struct {
    char *title;             // or null
    GPtrArray *rows;         // each a GPtrArray of text, all equally long; the first is the header
    guint text_column_count; // the columns after these are numeric
    bool has_results;        // the first column contains results or node verdicts
    char *footnote;          // or null
} LrSummaryTable;

GPtrArray *lr_summary_table_list_new();
// Appends a table to `tables`, which owns it.
LrSummaryTable *lr_summary_table_add(GPtrArray *tables, guint text_column_count, bool has_results);
// Adds a row with copies of the cells up to a null. The caller may append allocated cells to it.
GPtrArray *lr_summary_table_add_row(LrSummaryTable *table, ...) G_GNUC_NULL_TERMINATED;
// Removes each numeric column that has no value.
void lr_summary_table_drop_empty_columns(LrSummaryTable *table);
