#include "model/findings/table.h"

constexpr int MAX_FINDINGS_PER_TYPE = 10;

static void insert_finding(LrTable *table, int index, LrFinding *finding)
{
    // table.c cannot name this function: findings refer to series, so they depend on it.
    g_ptr_array_set_free_func(table->findings, (GDestroyNotify)lr_finding_free);
    g_ptr_array_insert(table->findings, index, finding);
}

void lr_table_add_finding(LrTable *table, const LrFindingType *type, const LrValue *values)
{
    guint count = 0;
    LR_FOREACH (LrFinding, other, table->findings)
        if (lr_finding_is(other, type) && ++count == MAX_FINDINGS_PER_TYPE)
            return;
    g_autoptr(LrFinding) finding = lr_finding_new(type, values);
    if (!g_ptr_array_find_with_equal_func(table->findings, finding, lr_finding_equal, nullptr))
        insert_finding(table, -1, g_steal_pointer(&finding));
}

void lr_table_escalate_status(LrTable *table, LrTableStatus status, guint64 line,
                              const char *line_text, const LrFindingType *type,
                              const LrValue *values)
{
    g_return_if_fail(type->severity == LR_SEVERITY_FAILURE);
    if (status <= table->status)
        return;
    if (table->status_text)
        g_ptr_array_remove_index(table->findings, 0);
    g_free(table->status_text);
    table->status = status;
    table->status_line = line;
    table->status_text = lr_format_excerpt(line_text);

    g_autoptr(GArray) all_values = g_array_new(true, true, sizeof(LrValue));
    for (; values && values->name; values++)
        g_array_append_vals(all_values, values, 1);
    g_array_append_vals(all_values, LR_VALUES(LR_LINE(line)), 1);
    insert_finding(table, 0, lr_finding_new(type, (const LrValue *)all_values->data));
}
