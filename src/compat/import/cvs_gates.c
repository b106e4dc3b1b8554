#include "compat/import/cvs_gates.h"

#include "util/format.h"

#define SCALE_UP "scale_up"
#define TABLE_KEYS LR_STRV("ainic", "thor", "connectx", SCALE_UP)
// Before bus_bw_tolerance existed, CVS accepted 95% of a threshold.
constexpr double FLAT_LAYOUT_TOLERANCE = 0.95;

static const char *classify_nic(const char *nic_model)
{
    static const struct {
        const char *table_key, *pattern;
    } nic_types[] = {
        {"ainic", "ainic|pensando|amd"},
        {"thor", "broadcom|thor|bnxt"},
        {"connectx", "mellanox|connectx|cx|nvidia"},
    };
    for (guint i = 0; i < G_N_ELEMENTS(nic_types); i++)
        if (g_regex_match_simple(nic_types[i].pattern, nic_model, G_REGEX_CASELESS, 0))
            return nic_types[i].table_key;
    return "ainic";
}

bool lr_cvs_is_ainic(const char *nic_model)
{
    return g_str_equal(classify_nic(nic_model), "ainic");
}

static const char *consume_table_key(LrCvsSettings *settings)
{
    const char *nic_key = classify_nic(lr_cvs_consume_string(settings, "nic_model", ""));
    const char *fabric = lr_cvs_consume_string(settings, "fabric", "scale_out");
    if (g_regex_match_simple("^scale[ _-]*up$", fabric, G_REGEX_CASELESS, 0))
        return SCALE_UP;
    if (!g_regex_match_simple("^scale[ _-]*out$", fabric, G_REGEX_CASELESS, 0))
        lr_importer_fail(settings->importer, "fabric must be scale_out or scale_up, not '%.40s'",
                         fabric);
    return nic_key;
}

LrCvsThresholds lr_cvs_consume_thresholds(LrCvsSettings *settings, bool is_flat_layout)
{
    double tolerance = lr_cvs_consume_number(settings, "bus_bw_tolerance", 0,
                                             is_flat_layout ? FLAT_LAYOUT_TOLERANCE : 1);
    if (tolerance <= 0 || tolerance > 1)
        lr_importer_fail(settings->importer, "bus_bw_tolerance must be above 0 and at most 1");
    LrCvsThresholds thresholds = {
        .settings = settings,
        .results = lr_cvs_consume_key(settings, "results"),
        .table_key = consume_table_key(settings),
        .margin = 1 - tolerance,
        .verify_bandwidth = lr_cvs_consume_boolean(settings, "verify_bus_bw", !is_flat_layout),
        .verify_bandwidth_dips = lr_cvs_consume_boolean(settings, "verify_bw_dip", is_flat_layout),
        .verify_latency_dips = lr_cvs_consume_boolean(settings, "verify_lat_dip", is_flat_layout),
        .requires_thresholds = !is_flat_layout,
        .used_entries = json_object(),
    };
    if (thresholds.results && !json_is_null(thresholds.results) &&
        !json_is_object(thresholds.results))
        lr_importer_fail(settings->importer, "results must be an object");
    return thresholds;
}

static void report_unknown_metric(const LrCvsThresholds *thresholds, const char *path,
                                  const char *key)
{
    if (*key != '_' && !g_str_equal(key, "bus_bw"))
        lr_importer_add_lost_threshold(thresholds->settings->importer,
                                       "results.%s: '%s' is neither bus_bw nor a message size",
                                       path, key);
}

// Returns [size_bytes, bus_bw] pairs. An entry is {bus_bw: {SIZE: VALUE}}, {SIZE: {bus_bw: VALUE}}
// or {SIZE: VALUE}.
static json_t *parse_entry(const LrCvsThresholds *thresholds, const char *path, json_t *entry)
{
    json_t *points = json_object_get(thresholds->used_entries, path);
    if (points)
        return points;
    points = lr_json_get_or_add_array(thresholds->used_entries, path);
    if (!json_is_object(entry) && !json_is_null(entry))
        lr_importer_fail(thresholds->settings->importer, "results.%s must be an object", path);
    json_t *by_size = json_object_get(entry, "bus_bw"), *value, *metric_value;
    if (by_size && !json_is_object(by_size))
        lr_importer_fail(thresholds->settings->importer, "results.%s.bus_bw must be an object",
                         path);
    g_autoptr(json_t) members = json_object();
    json_object_update(members, entry);
    json_object_update(members, by_size);
    const char *size, *metric;
    json_object_foreach (members, size, value) {
        guint64 size_bytes;
        if (!lr_parse_size(size, &size_bytes)) {
            report_unknown_metric(thresholds, path, size);
            continue;
        }
        json_object_foreach (value, metric, metric_value)
            report_unknown_metric(thresholds, path, metric);
        g_autofree char *key = g_strdup_printf("results.%s.%s", path, size);
        double bandwidth = lr_cvs_parse_number(thresholds->settings, key,
                                               json_object_get(value, "bus_bw") ?: value, 0);
        json_array_append_new(points, json_pack("[If]", (json_int_t)size_bytes, bandwidth));
    }
    return points;
}

static json_t *parse_table_entry(const LrCvsThresholds *thresholds, const char *key)
{
    json_t *table = json_object_get(thresholds->results, thresholds->table_key);
    json_t *entry = json_object_get(table, key);
    g_autofree char *path = g_strdup_printf("%s.%s", thresholds->table_key, key);
    return entry ? parse_entry(thresholds, path, entry) : nullptr;
}

// As in CVS, a table's entry wins even if it is null, and scale_up has no fallback.
static json_t *find_points(const LrCvsThresholds *thresholds, const LrCvsRun *run)
{
    g_autofree char *key = g_strdup_printf("%s-%s-%" JSON_INTEGER_FORMAT, run->binary,
                                           run->data_types, run->rank_count);
    json_t *points = parse_table_entry(thresholds, key);
    json_t *fallback = json_object_get(thresholds->results, run->binary);
    if (!points && fallback && !g_str_equal(thresholds->table_key, SCALE_UP))
        points = parse_entry(thresholds, run->binary, fallback);
    bool is_verified = thresholds->verify_bandwidth || thresholds->verify_bandwidth_dips ||
                       thresholds->verify_latency_dips;
    if (!points && is_verified && thresholds->requires_thresholds &&
        !json_object_get(thresholds->used_entries, key)) {
        lr_json_get_or_add_array(thresholds->used_entries, key); // report each key once
        lr_importer_add_lost_threshold(thresholds->settings->importer,
                                       "results.%s.%s is missing: CVS fails this test, and the "
                                       "imported test has no limit",
                                       thresholds->table_key, key);
    }
    return points;
}

static const char *get_placement(const char *binary)
{
    return g_str_has_prefix(binary, "alltoall") ? "out_of_place" : "in_place";
}

static json_t *build_limit(const LrCvsThresholds *thresholds, const char *binary, json_t *point)
{
    return json_pack("{ss sO sf s{ss sO}}", "metric", "bandwidth", "min", json_array_get(point, 1),
                     "margin", thresholds->margin, "match", "placement", get_placement(binary),
                     "size_bytes", json_array_get(point, 0));
}

static void add_dip_check(json_t *gates, const char *metric, const char *binary, json_t *sizes)
{
    if (json_array_size(sizes) > 1)
        json_array_append_new(lr_json_get_or_add_array(gates, "dips"),
                              json_pack("{ss sO s{ss}}", "metric", metric, "sizes", sizes, "match",
                                        "placement", get_placement(binary)));
}

json_t *lr_cvs_build_gates(const LrCvsThresholds *thresholds, const LrCvsRun *run, bool with_limits)
{
    g_autoptr(json_t) gates = json_object();
    g_autoptr(json_t) sizes = json_array();
    json_t *points = find_points(thresholds, run), *point;
    size_t index;
    json_array_foreach (points, index, point) {
        json_array_append(sizes, json_array_get(point, 0));
        if (with_limits || thresholds->verify_bandwidth)
            json_array_append_new(lr_json_get_or_add_array(gates, "limits"),
                                  build_limit(thresholds, run->binary, point));
    }
    if (thresholds->verify_bandwidth_dips)
        add_dip_check(gates, "bandwidth", run->binary, sizes);
    if (thresholds->verify_latency_dips)
        add_dip_check(gates, "latency", run->binary, sizes);
    return json_object_size(gates) ? g_steal_pointer(&gates) : nullptr;
}

void lr_cvs_add_limits_by_rank_count(const LrCvsThresholds *thresholds, const char *binary,
                                     const char *data_types, json_t *limits)
{
    g_autofree char *prefix = g_strdup_printf("%s-%s-", binary, data_types);
    const char *key;
    json_t *entry, *point;
    json_object_foreach (json_object_get(thresholds->results, thresholds->table_key), key, entry) {
        gint64 rank_count;
        if (!thresholds->verify_bandwidth || !g_str_has_prefix(key, prefix) ||
            !g_ascii_string_to_signed(key + strlen(prefix), 10, 1, G_MAXINT, &rank_count, nullptr))
            continue;
        json_t *points = parse_table_entry(thresholds, key);
        size_t index;
        json_array_foreach (points, index, point) {
            json_t *limit = build_limit(thresholds, binary, point);
            json_object_set_new(json_object_get(limit, "match"), "ranks", json_integer(rank_count));
            json_object_set_new(limit, "required", json_false());
            json_array_append_new(limits, limit);
        }
    }
}

static void report_unused_table(const LrCvsThresholds *thresholds, const char *table_key,
                                json_t *table)
{
    guint unused_count = 0;
    const char *key;
    json_t *entry;
    json_object_foreach (table, key, entry) {
        g_autofree char *path = g_strdup_printf("%s.%s", table_key, key);
        if (json_is_object(entry) && !json_object_get(thresholds->used_entries, path))
            unused_count++;
    }
    if (unused_count)
        lr_importer_add_note(thresholds->settings->importer,
                             "omitted %u of the entries in results.%s: CVS does not apply them to "
                             "this NIC, fabric, data type or rank count",
                             unused_count, table_key);
}

// Distinguishes a table of another format from a collective's entry, whose keys are sizes.
static bool is_collective_name(const char *key)
{
    return strstr(key, "_perf") && !strchr(key, '-');
}

void lr_cvs_finish_thresholds(LrCvsThresholds *thresholds)
{
    LrImporter *importer = thresholds->settings->importer;
    const char *key;
    json_t *value;
    json_object_foreach (thresholds->results, key, value) {
        if (*key == '_' || json_object_get(thresholds->used_entries, key))
            continue;
        if (g_strv_contains(TABLE_KEYS, key))
            report_unused_table(thresholds, key, value);
        else if (is_collective_name(key))
            lr_importer_add_note(importer, "omitted results.%s: CVS applies it to no test here",
                                 key);
        else
            lr_importer_add_lost_threshold(importer, "results.%s: unknown table", key);
    }
    g_clear_pointer(&thresholds->used_entries, json_decref);
}
