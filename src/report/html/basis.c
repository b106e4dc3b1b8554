// What the verdict was evaluated against: targets, hardware and baseline, with the date and
// command.
#include "report/html/sections.h"

#include "rundir/report_settings.h"
#include "util/json.h"

#include <math.h>

constexpr guint MAX_LISTED = 3;
constexpr glong MAX_COMMAND_LENGTH = 600;

// Distinct interned strings, in order of appearance.
typedef struct {
    GPtrArray *items;
    GHashTable *seen;
} TextSet;

static TextSet text_set_new()
{
    return (TextSet){g_ptr_array_new(), g_hash_table_new(nullptr, nullptr)};
}

static void text_set_clear(TextSet *set)
{
    g_ptr_array_unref(set->items);
    g_hash_table_unref(set->seen);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TextSet, text_set_clear)

static void text_set_add(TextSet *set, const char *text)
{
    if (text && g_hash_table_add(set->seen, (gpointer)text))
        g_ptr_array_add(set->items, (gpointer)text);
}

static void write_texts(LrHtmlWriter *page, const GPtrArray *texts, const char *separator)
{
    for (guint i = 0; i < MIN(texts->len, MAX_LISTED); i++)
        lr_html_append(page, "%s%t", i ? separator : "", texts->pdata[i]);
    if (texts->len > MAX_LISTED)
        lr_html_append(page, "%sand %u more", separator, texts->len - MAX_LISTED);
}

// The origin of the series' target, after its value if that is the same at every size. Interned.
static const char *format_target(const LrSeries *series)
{
    double min = NAN, max = NAN;
    for (guint i = 0; i < series->point_count; i++) {
        min = fmin(min, series->sol[i]);
        max = fmax(max, series->sol[i]);
    }
    if (min != max)
        return series->sol_origin;
    g_autofree char *text =
        g_strconcat(lr_format_number(min).text, " ", lr_metrics[series->metric].unit, ". ",
                    series->sol_origin, nullptr);
    return lr_intern_string(text);
}

static void write_targets(LrHtmlWriter *page)
{
    g_auto(TextSet) origins = text_set_new();
    LR_FOREACH (LrTest, test, page->report->tests)
        LR_FOREACH (LrTable, table, test->tables)
            LR_FOREACH (LrSeries, series, table->series)
                if (series->sol_origin)
                    text_set_add(&origins, format_target(series));
    lr_html_append(page, "<dt>Target</dt><dd>");
    const char *separator = "Configuration: ";
    LR_FOREACH (LrFile, file, page->report->files) {
        if (file->role == LR_FILE_CONFIG && origins.items->len) {
            lr_html_append(page, "%s%a", separator, file, file->title);
            separator = ", ";
        }
    }
    lr_html_append(page, "<div>%s", origins.items->len ? "" : "None");
    write_texts(page, origins.items, "<br>");
    lr_html_append(page, "</div></dd>");
}

// "gpu=h100, nics=8 (configured)", interned; null if `hardware` is not an object.
static const char *format_hardware(json_t *hardware, const char *origin)
{
    if (!json_object_size(hardware))
        return nullptr;
    g_autoptr(GString) text = g_string_new(nullptr);
    const char *key;
    json_t *value;
    json_object_foreach (hardware, key, value) {
        g_string_append_printf(text, "%s%s=", text->len ? ", " : "", key);
        if (json_is_string(value))
            g_string_append(text, json_string_value(value));
        else if (json_is_number(value))
            lr_append_number(text, json_number_value(value), 7);
        else
            lr_json_append(json_incref(value), text);
    }
    g_string_append_printf(text, " (%s)", origin);
    return lr_intern_string(text->str);
}

static void write_hardware(LrHtmlWriter *page)
{
    g_auto(TextSet) descriptions = text_set_new();
    g_auto(TextSet) gpus = text_set_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(nullptr, nullptr);
    LR_FOREACH (LrTest, test, page->report->tests) {
        json_t *configured = json_object_get(test->criteria, "hardware");
        if (g_hash_table_add(seen, configured))
            text_set_add(&descriptions, format_hardware(configured, "configured"));
        if (g_hash_table_add(seen, test->derived_hardware))
            text_set_add(&descriptions,
                         format_hardware(test->derived_hardware, "from the inventory"));
        LR_FOREACH (LrTable, table, test->tables)
            text_set_add(&gpus, table->dims.value[LR_DIM_GPU]);
    }
    const LrInventory *inventory = lr_report_get_last_inventory(page->report);
    if (lr_report_is_inventory_only(page->report)) {
        text_set_add(&descriptions, format_hardware(inventory->stated_hardware, "configured"));
        LR_FOREACH (LrHardwareClass, class, inventory->classes)
            text_set_add(&descriptions, format_hardware(class->hardware, "from the inventory"));
    }
    lr_html_append(page, "<dt>Hardware</dt><dd>");
    write_texts(page, descriptions.items, "; ");
    if (gpus.items->len) {
        lr_html_append(page, descriptions.items->len ? "; " : "");
        write_texts(page, gpus.items, ", ");
        lr_html_append(page, " (from the logs)");
    }
    lr_html_append(page, "%s</dd>", descriptions.items->len || gpus.items->len ? "" : "Unknown");
}

static void write_baseline(LrHtmlWriter *page)
{
    const LrViewOptions *options = page->view->options;
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (char **path = options->baseline_paths; path && *path; path++)
        g_ptr_array_add(paths, *path);
    lr_html_append(page, "<dt>Baseline</dt><dd>");
    write_texts(page, paths, ", ");
    if (!paths->len)
        lr_html_append(page,
                       options->has_baseline ? "Recorded in " LR_REPORT_SETTINGS_FILE : "None");
    lr_html_append(page, "</dd>");
}

static char *format_date(GDateTime *time)
{
    return time ? g_date_time_format(time, "%Y-%m-%d %H:%M %Z") : nullptr;
}

static void write_date(LrHtmlWriter *page)
{
    const char *recorded = g_environ_getenv(page->report->metadata, "Started");
    g_autoptr(GDateTime) start =
        recorded ? g_date_time_new_from_iso8601(recorded, nullptr) : nullptr;
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *started = format_date(start), *reported = format_date(now);
    lr_html_append(page, "<dt>Date</dt><dd>");
    if (started)
        lr_html_append(page, "Run started %t. ", started);
    lr_html_append(page, "Report written %t.</dd>", reported);
}

static void write_command(LrHtmlWriter *page)
{
    const char *command =
        page->view->options->command_line ?: g_environ_getenv(page->report->metadata, "Command");
    if (!command)
        return;
    // Masks before truncating, so that no part of a secret remains.
    g_autofree char *masked = lr_secrets_mask(page->view->secrets, command);
    g_autofree char *shown = g_strndup(masked, MAX_COMMAND_LENGTH);
    lr_html_append(page, "<dt>Command</dt><dd><code>%t%s</code></dd>", shown,
                   strlen(masked) > strlen(shown) ? "…" : "");
}

void lr_html_write_basis(LrHtmlWriter *page)
{
    lr_html_append(page, "<dl id=\"basis\">");
    // A history is evaluated against its own earlier runs.
    if (!page->report->history) {
        write_targets(page);
        write_hardware(page);
        write_baseline(page);
    }
    write_date(page);
    write_command(page);
    lr_html_append(page, "</dl>");
}
