#include "report/view/summary_table.h"

static void table_free(gpointer data)
{
    LrSummaryTable *table = data;
    g_ptr_array_unref(table->rows);
    g_free(table->title);
    g_free(table->footnote);
    g_free(table);
}

GPtrArray *lr_summary_table_list_new()
{
    return g_ptr_array_new_with_free_func(table_free);
}

LrSummaryTable *lr_summary_table_add(GPtrArray *tables, guint text_column_count, bool has_results)
{
    LrSummaryTable *table = g_new0(LrSummaryTable, 1);
    table->rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    table->text_column_count = text_column_count;
    table->has_results = has_results;
    g_ptr_array_add(tables, table);
    return table;
}

GPtrArray *lr_summary_table_add_row(LrSummaryTable *table, ...)
{
    GPtrArray *row = g_ptr_array_new_with_free_func(g_free);
    va_list cells;
    va_start(cells, table);
    for (const char *cell; (cell = va_arg(cells, const char *));)
        g_ptr_array_add(row, g_strdup(cell));
    va_end(cells);
    g_ptr_array_add(table->rows, row);
    return row;
}

void lr_summary_table_drop_empty_columns(LrSummaryTable *table)
{
    for (guint column = ((GPtrArray *)table->rows->pdata[0])->len;
         column-- > table->text_column_count;) {
        bool has_value = false;
        LR_FOREACH (GPtrArray, row, table->rows)
            has_value |= row_index > 0 && *(const char *)row->pdata[column];
        if (!has_value)
            LR_FOREACH (GPtrArray, row, table->rows)
                g_ptr_array_remove_index(row, column);
    }
}
