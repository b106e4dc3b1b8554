#include "model/finding.h"

#include <math.h>

static void append_value(GArray *copies, LrValue value)
{
    if (!lr_value_is_present(&value))
        return;
    if (value.type == LR_VALUE_TEXT)
        value.text = g_strdup(value.text);
    g_array_append_val(copies, value);
}

static void append_series(GArray *copies, const LrSeries *series)
{
    g_autofree char *name = lr_format_series_name(series);
    append_value(copies, (LrValue)LR_TEXT("series", name));
    append_value(copies, (LrValue)LR_TEXT("metric", lr_metrics[series->metric].name));
    append_value(copies, (LrValue)LR_TEXT("operation", series->dims->value[LR_DIM_OPERATION]));
    append_value(copies, (LrValue)LR_TEXT("placement", series->dims->value[LR_DIM_PLACEMENT]));
}

static LrValue *copy_values(const LrValue *values)
{
    g_autoptr(GArray) copies = g_array_sized_new(true, true, sizeof(LrValue), 15);
    for (; values && values->name; values++) {
        if (values->type == LR_VALUE_SERIES && values->series)
            append_series(copies, values->series);
        else
            append_value(copies, *values);
    }
    return g_memdup2(copies->data, (copies->len + 1) * sizeof(LrValue));
}

LrFinding *lr_finding_new(const LrFindingType *type, const LrValue *values)
{
    const LrValue *series = lr_values_find(values, "series");
    const LrValue *line = lr_values_find(values, "line");
    LrFinding *finding = g_new0(LrFinding, 1);
    finding->code = type->code;
    finding->severity = type->severity;
    finding->category = type->category;
    finding->values = copy_values(values);
    finding->series = series && series->type == LR_VALUE_SERIES ? series->series : nullptr;
    finding->line = line && line->type == LR_VALUE_INTEGER ? line->integer : 0;
    finding->text = lr_format_message(type->message, finding->values);
    finding->cause = lr_format_message(type->cause, finding->values);
    finding->action = lr_format_message(type->action, finding->values);
    return finding;
}

LrFinding *lr_finding_copy(const LrFinding *finding)
{
    LrFinding *copy = g_memdup2(finding, sizeof *finding);
    copy->text = g_strdup(finding->text);
    copy->cause = g_strdup(finding->cause);
    copy->action = g_strdup(finding->action);
    copy->values = copy_values(finding->values);
    return copy;
}

void lr_finding_free(LrFinding *finding)
{
    for (LrValue *value = finding->values; value->name; value++)
        if (value->type == LR_VALUE_TEXT)
            g_free((char *)value->text);
    g_free(finding->values);
    g_free(finding->text);
    g_free(finding->cause);
    g_free(finding->action);
    g_free(finding);
}

bool lr_finding_is(const LrFinding *finding, const LrFindingType *type)
{
    return g_str_equal(finding->code, type->code);
}

static double get_number(const LrValue *value)
{
    switch (value->type) {
    case LR_VALUE_TEXT:
        return NAN;
    case LR_VALUE_INTEGER:
        return (double)value->integer;
    case LR_VALUE_SIZE:
        return (double)value->size;
    default:
        return value->number;
    }
}

// The first value at or after `value` that takes part in a comparison.
static const LrValue *skip_line(const LrValue *value)
{
    return value->name && g_str_equal(value->name, "line") ? value + 1 : value;
}

guint lr_finding_hash(gconstpointer data)
{
    const LrFinding *finding = data;
    guint hash = g_str_hash(finding->code);
    for (const LrValue *value = skip_line(finding->values); value->name;
         value = skip_line(value + 1)) {
        double number = get_number(value);
        hash = hash * 31 +
               (value->type == LR_VALUE_TEXT ? g_str_hash(value->text) : g_double_hash(&number));
    }
    return hash;
}

static bool are_values_equal(const LrValue *a, const LrValue *b)
{
    if (!g_str_equal(a->name, b->name))
        return false;
    if (a->type == LR_VALUE_TEXT && b->type == LR_VALUE_TEXT)
        return g_str_equal(a->text, b->text);
    return get_number(a) == get_number(b);
}

gboolean lr_finding_equal(gconstpointer left, gconstpointer right)
{
    const LrFinding *first = left, *second = right;
    if (first->severity != second->severity || !g_str_equal(first->code, second->code))
        return false;
    const LrValue *a = skip_line(first->values), *b = skip_line(second->values);
    while (a->name && b->name && are_values_equal(a, b)) {
        a = skip_line(a + 1);
        b = skip_line(b + 1);
    }
    return !a->name && !b->name;
}

const char *lr_finding_get_text(const LrFinding *finding, const char *name)
{
    const LrValue *value = lr_values_find(finding->values, name);
    return value && value->type == LR_VALUE_TEXT ? value->text : nullptr;
}

double lr_finding_get_number(const LrFinding *finding, const char *name)
{
    const LrValue *value = lr_values_find(finding->values, name);
    return value ? get_number(value) : NAN;
}

static void replace_text(char **text, LrTextTransformFunc transform, gconstpointer data)
{
    g_autofree char *original = *text;
    *text = original ? transform(data, original) : nullptr;
}

void lr_finding_transform_text(LrFinding *finding, LrTextTransformFunc transform,
                               gconstpointer data)
{
    replace_text(&finding->text, transform, data);
    replace_text(&finding->cause, transform, data);
    replace_text(&finding->action, transform, data);
    for (LrValue *value = finding->values; value->name; value++)
        if (value->type == LR_VALUE_TEXT)
            replace_text((char **)&value->text, transform, data);
}

GPtrArray *lr_findings_new()
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)lr_finding_free);
}

LrFinding *lr_findings_add(GPtrArray *findings, const LrFindingType *type, const LrValue *values)
{
    LrFinding *finding = lr_finding_new(type, values);
    g_ptr_array_add(findings, finding);
    return finding;
}

LrFinding *lr_findings_find(const GPtrArray *findings, const LrFindingType *type)
{
    LR_FOREACH (LrFinding, finding, findings)
        if (lr_finding_is(finding, type))
            return finding;
    return nullptr;
}
