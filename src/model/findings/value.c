#include "model/findings/value.h"

#include <math.h>

bool lr_value_is_present(const LrValue *value)
{
    switch (value->type) {
    case LR_VALUE_TEXT:
        return value->text != nullptr;
    case LR_VALUE_INTEGER:
        return value->integer != 0 || !g_str_equal(value->name, "line");
    case LR_VALUE_SIZE:
        return value->size != LR_NO_SIZE;
    case LR_VALUE_SERIES:
        return value->series != nullptr;
    default:
        return !isnan(value->number);
    }
}

const LrValue *lr_values_find(const LrValue *values, const char *name)
{
    for (; values && values->name; values++)
        if (g_str_equal(values->name, name) && lr_value_is_present(values))
            return values;
    return nullptr;
}

char *lr_format_series_name(const LrSeries *series)
{
    const char *const *dims = series->dims->value;
    const LrMetricInfo *metric = &lr_metrics[series->metric];
    GString *name = g_string_new(nullptr);
    // osu_latency's operation is named as its metric.
    if (dims[LR_DIM_OPERATION] && !g_str_equal(dims[LR_DIM_OPERATION], metric->name))
        g_string_printf(name, "%s ", dims[LR_DIM_OPERATION]);
    g_string_append_printf(name, "%c%s", g_ascii_tolower(*metric->title), metric->title + 1);

    g_autoptr(GString) details = g_string_new(nullptr);
    if (dims[LR_DIM_PLACEMENT])
        g_string_append_printf(details, ", %s", dims[LR_DIM_PLACEMENT]);
    g_strdelimit(details->str, "_", '-');
    if (dims[LR_DIM_DATATYPE] && !g_str_equal(dims[LR_DIM_DATATYPE], "float"))
        g_string_append_printf(details, ", %s", dims[LR_DIM_DATATYPE]);
    if (dims[LR_DIM_SOURCE_DEVICE] && dims[LR_DIM_DESTINATION_DEVICE])
        g_string_append_printf(details, ", %s to %s", dims[LR_DIM_SOURCE_DEVICE],
                               dims[LR_DIM_DESTINATION_DEVICE]);
    if (lr_dims_get_integer(series->dims, LR_DIM_BATCH_SIZE) > 1)
        g_string_append_printf(details, ", batch %s", dims[LR_DIM_BATCH_SIZE]);
    if (details->len)
        g_string_append_printf(name, " (%s)", details->str + strlen(", "));
    return g_string_free(name, false);
}

static void append_value(GString *out, const LrValue *value)
{
    switch (value->type) {
    case LR_VALUE_TEXT:
        g_string_append(out, value->text);
        break;
    case LR_VALUE_INTEGER:
        g_string_append_printf(out, "%" G_GINT64_FORMAT, value->integer);
        break;
    case LR_VALUE_SIZE:
        g_string_append(out, lr_format_size(value->size).text);
        break;
    case LR_VALUE_NUMBER:
        g_string_append(out, lr_format_number(value->number).text);
        if (value->text)
            g_string_append_printf(out, " %s", value->text);
        break;
    case LR_VALUE_FRACTION:
        g_string_append(out, lr_format_percent(value->number).text);
        break;
    case LR_VALUE_SECONDS:
        g_string_append_printf(out, "%s s", lr_format_number(value->number).text);
        break;
    case LR_VALUE_SERIES:
        g_autofree char *name = lr_format_series_name(value->series);
        g_string_append(out, name);
        break;
    }
}

// `placeholder` is the text between the braces. false when its value is absent.
static bool append_placeholder(GString *out, const char *placeholder, gsize length,
                               const LrValue *values)
{
    g_autofree char *name = g_strndup(placeholder, length);
    char *noun = strchr(name, ':');
    if (noun)
        *noun++ = '\0';
    const LrValue *value = lr_values_find(values, name);
    if (!value)
        return false;
    append_value(out, value);
    if (noun)
        g_string_append_printf(out, " %s%s", noun, lr_get_plural_suffix(value->integer));
    return true;
}

char *lr_format_message(const char *template, const LrValue *values)
{
    if (!template)
        return nullptr;
    GString *out = g_string_new(nullptr);
    gsize section_start = 0;
    bool is_in_section = false, is_section_complete = true;
    for (const char *at = template; *at; at++) {
        if (*at == '[') {
            section_start = out->len;
            is_in_section = is_section_complete = true;
        } else if (*at == ']') {
            if (!is_section_complete)
                g_string_truncate(out, section_start);
            is_in_section = false;
        } else if (*at == '{') {
            const char *end = strchr(at, '}');
            g_assert(end);
            if (!append_placeholder(out, at + 1, end - at - 1, values)) {
                is_section_complete = false;
                if (!is_in_section)
                    g_critical("no value for %.*s in '%s'", (int)(end - at + 1), at, template);
            }
            at = end;
        } else {
            if (*at == '\\' && at[1])
                at++;
            g_string_append_c(out, *at);
        }
    }
    return g_string_free(out, false);
}
