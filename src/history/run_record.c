#include "history/run_record.h"

#include "history/run_time.h"
#include "model/history/run_context.h"
#include "model/test_id.h"
#include "util/json.h"
#include "util/statistics.h"

#include <glib/gstdio.h>
#include <math.h>

#define FLEET_TEST "bandwidth between nodes"
// Below this size the latency is kept; above it the bandwidth, which says the same.
constexpr guint64 MIN_BANDWIDTH_BYTES = 64 << 10;

typedef struct {
    const LrReport *report;
    const LrSecrets *secrets;
    GHashTable *by_key;   // LrSampleKey -> Accumulator
    GPtrArray *samples;   // Accumulator, in order of appearance
    GHashTable *contexts; // test title -> TestContext
} Builder;

typedef struct {
    LrSampleKey key;
    GArray *values;
    bool has_failed;
} Accumulator;

typedef struct {
    json_t *members;
    GHashTable *hosts;
    const char *text; // interned, once it is complete
} TestContext;

static void free_accumulator(gpointer data)
{
    g_array_unref(((Accumulator *)data)->values);
    g_free(data);
}

static void free_test_context(gpointer data)
{
    TestContext *context = data;
    json_decref(context->members);
    g_hash_table_unref(context->hosts);
    g_free(context);
}

static guint hash_key(gconstpointer data)
{
    const LrSampleKey *key = data;
    return ((g_direct_hash(key->test) * 31 + g_direct_hash(key->host)) * 31 +
            g_direct_hash(key->placement)) *
               31 +
           (guint)(key->size % 1000003);
}

static gboolean are_keys_equal(gconstpointer left, gconstpointer right)
{
    const LrSampleKey *a = left, *b = right;
    return a->test == b->test && a->host == b->host && a->placement == b->placement &&
           a->size == b->size && a->metric == b->metric;
}

static void add_value(Builder *builder, LrSampleKey key, double value, bool has_failed)
{
    key.host = key.host ?: lr_intern_string("");
    key.placement = key.placement ?: lr_intern_string("");
    Accumulator *accumulator = g_hash_table_lookup(builder->by_key, &key);
    if (!accumulator) {
        accumulator = g_new(Accumulator, 1);
        *accumulator = (Accumulator){key, g_array_new(false, false, sizeof(double)), false};
        g_hash_table_add(builder->by_key, accumulator);
        g_ptr_array_add(builder->samples, accumulator);
    }
    if (value > 0)
        g_array_append_val(accumulator->values, value);
    accumulator->has_failed |= has_failed;
}

void lr_append_file_stem(GString *title, const char *source)
{
    g_autofree char *name = g_path_get_basename(source);
    name[strcspn(name, ".")] = '\0';
    g_auto(GStrv) tokens = g_strsplit_set(name, "-_ ", -1);
    gsize start = title->len;
    for (char **token = tokens; *token; token++)
        if (**token && !strpbrk(*token, G_CSET_DIGITS))
            g_string_append_printf(title, "%s%s", title->len > start ? "_" : "", *token);
}

// The title is the identity of a series, so it has every dimension that sets one apart.
static const char *format_title(const LrTest *test, const LrDims *dims)
{
    LrTestId id = lr_test_get_id(test);
    g_autoptr(GString) title = g_string_new(nullptr);
    if (test->suite)
        g_string_printf(title, "%s%s%s", id.suite, *id.suite ? " / " : "", id.name);
    else
        lr_append_file_stem(title, test->log && test->source ? test->source : test->name);
    if (*id.parameters)
        g_string_append_printf(title, " %s", id.parameters);
    g_string_append_printf(title, "%s%s", title->len ? ": " : "", dims->value[LR_DIM_OPERATION] ?: dims->value[LR_DIM_TOOL] ?: "");
    for (LrDim dim = LR_DIM_BATCH_SIZE; dim <= LR_DIM_GPU; dim++) {
        const char *value = dims->value[dim];
        bool is_usual = !value || dim == LR_DIM_BANDWIDTH_BASIS ||
                        g_strv_contains(LR_STRV("float", "sum"), value);
        if (!is_usual)
            g_string_append_printf(title, ", %s=%s", lr_dimensions[dim].name, value);
    }
    g_autofree char *printable = lr_sanitize_text(title->str);
    return lr_intern_string(printable);
}

static TestContext *get_or_add_context(Builder *builder, const char *title)
{
    TestContext *context = g_hash_table_lookup(builder->contexts, title);
    if (!context) {
        context = g_new(TestContext, 1);
        *context = (TestContext){json_object(), g_hash_table_new(nullptr, nullptr), nullptr};
        g_hash_table_insert(builder->contexts, (gpointer)title, context);
    }
    return context;
}

static bool is_kept(const LrSeries *series, guint64 size, bool has_bandwidth)
{
    if (series->metric == LR_METRIC_BANDWIDTH)
        return size >= MIN_BANDWIDTH_BYTES;
    return series->metric == LR_METRIC_LATENCY && size > 0 &&
           (size < MIN_BANDWIDTH_BYTES || !has_bandwidth);
}

// A validation's nodes have one bandwidth each for all their pair tests; see add_fleet().
static void add_host_values(Builder *builder, const LrTest *test, const LrTable *table,
                            const char *title)
{
    double bandwidth = lr_table_compute_best(table, LR_METRIC_BANDWIDTH);
    if (table->hosts->len > 2 || table->devices || isnan(bandwidth) ||
        test->stage.scope > LR_SCOPE_NODE)
        return;
    LR_FOREACH (const char, host, table->hosts)
        add_value(builder, (LrSampleKey){title, host, nullptr, LR_NO_SIZE, LR_METRIC_BANDWIDTH},
                  bandwidth,
                  !builder->report->fleet && table->hosts->len == 1 &&
                      lr_test_result_is_failure(test->result));
}

static void add_table(Builder *builder, const LrTest *test, const LrTable *table)
{
    bool has_bandwidth = !isnan(lr_table_compute_best(table, LR_METRIC_BANDWIDTH));
    const char *previous_title = nullptr;
    LR_FOREACH (const LrSeries, series, table->series) {
        if (series->metric != LR_METRIC_BANDWIDTH && series->metric != LR_METRIC_LATENCY)
            continue;
        const char *title = format_title(test, series->dims);
        if (title != previous_title) {
            TestContext *context = get_or_add_context(builder, title);
            lr_context_add_test(context->members, test);
            lr_test_collect_hosts(test, context->hosts);
        }
        if (!previous_title)
            add_host_values(builder, test, table, title);
        previous_title = title;
        for (guint i = 0; i < series->point_count; i++)
            if (is_kept(series, series->sizes[i], has_bandwidth))
                add_value(builder,
                          (LrSampleKey){title, nullptr, series->dims->value[LR_DIM_PLACEMENT],
                                        series->sizes[i], series->metric},
                          series->values[i], false);
    }
}

static void add_fleet(Builder *builder, const LrFleet *fleet)
{
    LrSampleKey key = {
        .test = lr_intern_string(FLEET_TEST), .size = LR_NO_SIZE, .metric = LR_METRIC_BANDWIDTH};
    TestContext *context = get_or_add_context(builder, key.test);
    LR_FOREACH (const LrNode, node, fleet->nodes) {
        key.host = nullptr;
        add_value(builder, key, node->bandwidth, false);
        key.host = node->name;
        add_value(builder, key, node->bandwidth,
                  node->verdict == LR_NODE_FAILED || node->verdict == LR_NODE_FLAKY);
        g_hash_table_add(context->hosts, (gpointer)node->name);
    }
}

static void add_settings(json_t *context, const GArray *settings)
{
    LR_FOREACH_VALUE (LrSetting, setting, settings) {
        g_autofree char *name = setting->qualifier
                                    ? g_strdup_printf("%s (%s)", setting->name, setting->qualifier)
                                    : g_strdup(setting->name);
        json_object_set_new(context, name, lr_json_from_string(setting->value));
    }
}

// Those of the host, or without one those of most nodes.
static void add_inventory(json_t *context, const LrReport *report, const char *host)
{
    LR_FOREACH (const LrInventory, inventory, report->inventories) {
        const LrNodeInventory *node = host ? lr_inventory_find_node(inventory, host) : nullptr;
        if (node && node->hardware_class) {
            add_settings(context, node->hardware_class->settings);
            add_settings(context, node->differences);
        } else if (!host && inventory->classes->len) {
            add_settings(context,
                         ((const LrHardwareClass *)inventory->classes->pdata[0])->settings);
        }
    }
}

static const char *serialize_context(const Builder *builder, json_t *members)
{
    g_autoptr(json_t) masked = lr_secrets_mask_json(builder->secrets, members);
    g_autofree char *text = json_dumps(masked, JSON_COMPACT | JSON_SORT_KEYS);
    return lr_intern_string(text);
}

static const char *build_context(Builder *builder, const LrSampleKey *key)
{
    if (*key->host) {
        g_autoptr(json_t) members = json_object();
        add_inventory(members, builder->report, key->host);
        return serialize_context(builder, members);
    }
    TestContext *context = get_or_add_context(builder, key->test);
    if (!context->text) {
        lr_context_set_hosts(context->members, context->hosts);
        add_inventory(context->members, builder->report, nullptr);
        context->text = serialize_context(builder, context->members);
    }
    return context->text;
}

static GArray *collect_samples(const LrReport *report, const LrSecrets *secrets)
{
    g_autoptr(GHashTable) by_key = g_hash_table_new(hash_key, are_keys_equal);
    g_autoptr(GPtrArray) accumulators = g_ptr_array_new_with_free_func(free_accumulator);
    g_autoptr(GHashTable) contexts =
        g_hash_table_new_full(nullptr, nullptr, nullptr, free_test_context);
    Builder builder = {report, secrets, by_key, accumulators, contexts};
    LR_FOREACH (const LrTest, test, report->tests)
        LR_FOREACH (const LrTable, table, test->tables)
            if (table->status == LR_STATUS_OK && !lr_table_is_single_rank(table))
                add_table(&builder, test, table);
    if (report->fleet && report->fleet->is_validation)
        add_fleet(&builder, report->fleet);

    GArray *samples = g_array_new(false, false, sizeof(LrRunSample));
    LR_FOREACH (Accumulator, accumulator, accumulators) {
        GArray *values = accumulator->values;
        LrRunSample sample = {accumulator->key,
                              values->len ? lr_compute_median((double *)values->data, values->len)
                                          : NAN,
                              accumulator->has_failed, build_context(&builder, &accumulator->key)};
        if (values->len || sample.has_failed)
            g_array_append_val(samples, sample);
    }
    return samples;
}

// The first finding that prevents a pass, other than about speed, which the history itself
// evaluates.
static const LrFinding *find_blocking_finding(const GPtrArray *findings, LrSeverity severity)
{
    LR_FOREACH (const LrFinding, finding, findings)
        if (finding->severity == severity && finding->category != LR_CATEGORY_PERFORMANCE &&
            finding->category != LR_CATEGORY_BASELINE && finding->category != LR_CATEGORY_OUTLIER)
            return finding;
    return nullptr;
}

// A validation's failed tests belong to its nodes.
static char *format_blocking_finding(const LrReport *report, LrSeverity severity)
{
    LR_FOREACH (const LrTest, test, report->tests) {
        bool is_relevant =
            lr_test_result_is_failure(test->result)
                ? !lr_report_is_evidence_only(report, test)
                : severity == LR_SEVERITY_INCONCLUSIVE && lr_test_is_inconclusive(test);
        const LrFinding *finding =
            is_relevant ? find_blocking_finding(test->findings, severity) : nullptr;
        if (finding)
            return g_strdup_printf("%s: %s", test->name, finding->text);
    }
    const LrFinding *finding = find_blocking_finding(report->findings, severity);
    return finding ? g_strdup(finding->text) : nullptr;
}

static char *find_failure(const LrReport *report)
{
    for (guint i = 0; report->fleet && i < report->fleet->faults->len; i++) {
        const LrFault *fault = report->fleet->faults->pdata[i];
        if (fault->verdict == LR_NODE_FAILED)
            return g_strdup(fault->message);
    }
    return format_blocking_finding(report, LR_SEVERITY_FAILURE)
               ?: format_blocking_finding(report, LR_SEVERITY_INCONCLUSIVE);
}

static void set_time_and_path(LrRunRecord *record, const LrReport *report, const char *path,
                              const char *source)
{
    gsize component_end = strlen(source);
    gint64 path_time = lr_find_path_time(source, &component_end);
    const char *started =
        report->metadata ? g_environ_getenv(report->metadata, "Started") : nullptr;
    const LrTest *first = report->tests->len ? report->tests->pdata[0] : nullptr;
    // The logs below a directory that is named by a date are one run.
    record->path = started ? g_strdup(source) : g_strndup(source, component_end);
    record->is_part = !started && source[component_end];
    GStatBuf status = {};
    if (started && (record->time = lr_parse_leading_time(started))) {
        record->time_source = "record";
    } else if (first && first->log && (record->time = lr_find_log_time(first->log->path))) {
        record->time_source = "log";
    } else if ((record->time = path_time)) {
        record->time_source = "path";
    } else {
        g_stat(path, &status);
        record->time = status.st_mtime;
        record->time_source = "file";
    }
}

static void add_to_checksum(GChecksum *checksum, const char *text)
{
    g_checksum_update(checksum, (const guchar *)text, (gssize)strlen(text) + 1);
}

// A run keeps its key when it is resumed. A file's time changes with a copy, so its name counts.
static char *compute_key(const LrRunRecord *record, const LrReport *report, const char *source)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    bool is_run = g_str_equal(record->time_source, "record");
    for (char **entry = report->metadata; is_run && *entry; entry++)
        if (g_str_has_prefix(*entry, "Started") || g_str_has_prefix(*entry, "Command="))
            add_to_checksum(checksum, *entry);
    if (g_str_equal(record->time_source, "file")) {
        g_autofree char *absolute = g_canonicalize_filename(source, nullptr),
                        *parent = g_path_get_dirname(absolute);
        add_to_checksum(checksum, absolute + (strrchr(parent, '/') - parent));
    } else {
        g_checksum_update(checksum, (const guchar *)&record->time, sizeof record->time);
    }
    LR_FOREACH_VALUE (LrRunSample, sample, record->samples) {
        if (is_run)
            break;
        add_to_checksum(checksum, sample->key.test);
        add_to_checksum(checksum, sample->key.host);
        g_checksum_update(checksum, (const guchar *)&sample->value, sizeof sample->value);
    }
    add_to_checksum(checksum, is_run ? "" : record->failure ?: "");
    return g_strdup(g_checksum_get_string(checksum));
}

// What a point links to: the run's report, the log, or the archive that contains them.
static char *find_location(const char *source)
{
    g_autofree char *existing = g_strdup(source);
    while (!g_file_test(existing, G_FILE_TEST_EXISTS) && strrchr(existing, ':'))
        *strrchr(existing, ':') = '\0';
    g_autofree char *page = g_build_filename(existing, "report.html", nullptr);
    return g_canonicalize_filename(g_file_test(page, G_FILE_TEST_EXISTS) ? page : existing,
                                   nullptr);
}

LrRunRecord *lr_run_record_new(const LrReport *report, const char *path, const char *source,
                               const LrSecrets *secrets)
{
    LrRunRecord *record = g_new0(LrRunRecord, 1);
    record->samples = collect_samples(report, secrets);
    record->test_count = report->tests->len;
    record->is_fleet = report->fleet && report->fleet->is_validation;
    record->failure = find_failure(report);
    record->location = find_location(source);
    set_time_and_path(record, report, path, source);
    record->key = compute_key(record, report, source);
    return record;
}

void lr_run_record_free(LrRunRecord *record)
{
    g_array_unref(record->samples);
    g_free(record->key);
    g_free(record->path);
    g_free(record->location);
    g_free(record->failure);
    g_free(record);
}
