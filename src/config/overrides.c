#include "config/overrides.h"

#include "config/schema.h"
#include "document/loader.h"
#include "model/criteria_parse.h"
#include "model/findings/evaluation.h"
#include "util/json.h"
#include "util/json_access.h"

struct LrOverrides {
    json_t *common;      // the top levels of the files, merged; or null
    json_t *by_test;     // id -> the criteria of its [[Tests]] entries
    json_t *flags;       // or null
    GHashTable *applied; // the ids that named a test
    GHashTable *results; // Input -> json_t
};

typedef struct {
    json_t *criteria; // a reference, so that its address is not reused
    json_t *own;
} CacheKey;

static guint cache_key_hash(gconstpointer data)
{
    const CacheKey *cache_key = data;
    return g_direct_hash(cache_key->criteria) * 31 + g_direct_hash(cache_key->own);
}

static gboolean cache_key_equal(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(CacheKey)) == 0;
}

static void cache_key_free(gpointer data)
{
    json_decref(((CacheKey *)data)->criteria);
    g_free(data);
}

static void merge_into(json_t **criteria, json_t *higher)
{
    g_autoptr(json_t) lower = *criteria;
    *criteria = lr_criteria_merge(lower, higher);
}

typedef struct {
    LrDiagnostics *diagnostics;
    json_t *level;
} Checker;

static void add_criteria_error(const char *pointer, const char *message, gpointer data)
{
    Checker *checker = data;
    lr_diagnostics_add(checker->diagnostics, checker->level, pointer, "%s", message);
}

static const char *const sections[] = {"sol", "hardware", "gates", nullptr};

static void check_level(LrDocument *document, json_t *level, LrDiagnostics *diagnostics)
{
    guint known = diagnostics->lines->len;
    for (const char *const *name = sections; *name; name++)
        if (json_object_get(level, *name))
            lr_schema_check(*name, document, json_object_get(level, *name), diagnostics);
    if (diagnostics->lines->len == known)
        lr_criteria_check(level, add_criteria_error, &(Checker){diagnostics, level});
}

// CloudAI files and linerate configs have other keys. In a file with criteria only, any other key
// is an error.
static void check_keys(json_t *root, LrDiagnostics *diagnostics)
{
    static const char *const config_keys[] = {"name", "Tests", "test_configurations", "validation"};
    for (guint i = 0; i < G_N_ELEMENTS(config_keys); i++)
        if (json_object_get(root, config_keys[i]))
            return;
    g_autoptr(json_t) known = lr_json_from_assignments(sections);
    const char *key;
    json_t *value;
    json_object_foreach (root, key, value)
        if (!json_object_get(known, key) && *key != '_' && *key != '$')
            lr_diagnostics_add_unknown_name(diagnostics, value, "key", key, known);
}

static void add_test_criteria(LrOverrides *overrides, json_t *test, LrDiagnostics *diagnostics)
{
    const char *id = lr_json_get_string(test, "id");
    json_t *criteria = lr_criteria_merge_test(json_object_get(overrides->by_test, id), test);
    if (criteria && !id)
        lr_diagnostics_add(diagnostics, test, "", "a test with targets needs an id");
    json_object_set_new(overrides->by_test, id, criteria);
}

// CloudAI's files also have targets for training and inference workloads, under metrics and
// dimensions that no interconnect benchmark has.
static bool is_foreign_target(const char *metric, json_t *target)
{
    static const char *const metrics[] = {"iteration_time",
                                          "tflops_per_gpu",
                                          "request_throughput",
                                          "output_token_throughput",
                                          "total_token_throughput",
                                          "total_token_throughput_per_user",
                                          "total_token_throughput_per_serving_gpu",
                                          "output_token_throughput_per_allocated_gpu",
                                          "output_token_throughput_per_serving_gpu",
                                          "ttft",
                                          "tpot",
                                          "accuracy",
                                          nullptr};
    json_t *match = json_object_get(target, "match");
    return g_strv_contains(metrics, metric) || json_object_get(match, "statistic") ||
           json_object_get(match, "phase") || json_object_get(match, "benchmark");
}

// Returns a new reference. The document's own containers must not change: it locates their values.
static json_t *omit_foreign_targets(json_t *level)
{
    json_t *sol = json_object_get(level, "sol"), *targets, *target;
    g_autoptr(json_t) kept_sol = json_copy(sol);
    const char *metric;
    size_t index;
    json_object_foreach (sol, metric, targets) {
        g_autoptr(json_t) kept = json_array();
        json_array_foreach (targets, index, target)
            if (!is_foreign_target(metric, target))
                json_array_append(kept, target);
        if (json_array_size(kept) == json_array_size(targets))
            continue;
        if (json_array_size(kept))
            json_object_set(kept_sol, metric, kept);
        else
            json_object_del(kept_sol, metric);
    }
    if (!sol || json_equal(kept_sol, sol))
        return json_incref(level);
    json_t *copy = json_copy(level);
    json_object_set(copy, "sol", kept_sol);
    return copy;
}

static bool load_sol_file(LrOverrides *overrides, const char *path, GError **error)
{
    g_autoptr(LrDocument) document = lr_document_load(path, error);
    if (!document)
        return false;
    json_t *root = lr_document_get_root(document), *tests = json_object_get(root, "Tests");
    if (!json_is_object(root))
        return lr_fail(error, "%s: expected the keys sol, hardware or gates", path);
    g_autoptr(LrDiagnostics) diagnostics = lr_diagnostics_new(document);
    check_keys(root, diagnostics);
    g_autoptr(json_t) common = omit_foreign_targets(root);
    check_level(document, common, diagnostics);
    merge_into(&overrides->common, common);
    for (size_t i = 0; i < json_array_size(tests); i++) {
        g_autoptr(json_t) test = omit_foreign_targets(json_array_get(tests, i));
        check_level(document, test, diagnostics);
        add_test_criteria(overrides, test, diagnostics);
    }
    return lr_diagnostics_check(diagnostics, error);
}

static json_t *parse_flag_value(const char *text)
{
    json_t *value = json_loads(text, JSON_DECODE_ANY, nullptr);
    return value ? value : lr_json_from_string(text);
}

static bool parse_hardware_item(json_t *hardware, char *item, GError **error)
{
    char *equals = strchr(item, '=');
    if (equals)
        *equals = '\0';
    const char *key = equals ? g_strstrip(item) : "gpu";
    const char *text = g_strstrip(equals ? equals + 1 : item);
    json_t *definition =
        json_object_get(json_object_get(lr_schema_get_root(), "$defs"), "hardware");
    json_t *keys = json_object_get(definition, "properties"), *schema = json_object_get(keys, key);
    if (!schema) {
        g_autofree char *hint = lr_format_suggestion(key, keys);
        return lr_fail(error, "--hardware: unknown key '%s'%s", key, hint);
    }
    if (json_object_get(hardware, key))
        return lr_fail(error, "--hardware: %s is given twice", key);
    json_object_set_new(hardware, key, parse_flag_value(text));
    if (lr_schema_accepts("hardware", hardware))
        return true;
    g_autoptr(GString) expected = g_string_new(lr_json_get_string(schema, "type"));
    if (json_object_get(schema, "enum"))
        lr_json_append(json_incref(json_object_get(schema, "enum")), expected);
    else if (g_str_equal(expected->str, "integer") || g_str_equal(expected->str, "number"))
        g_string_append(expected, " above 0");
    return lr_fail(error, "--hardware: invalid value '%s' for %s (expected %s)", text, key,
                   expected->str);
}

static bool parse_hardware(json_t *level, const char *spec, GError **error)
{
    json_t *hardware = json_object();
    json_object_set_new(level, "hardware", hardware);
    g_auto(GStrv) items = g_strsplit(spec, ",", -1);
    if (!*items)
        return lr_fail(error, "--hardware: expected keys such as gpu=h100,nics=8,nic_gbps=400");
    for (char **item = items; *item; item++)
        if (!parse_hardware_item(hardware, *item, error))
            return false;
    return true;
}

// The flag is named as the key is, or for hardware as its section.
static void set_flag_error(const char *pointer, const char *message, gpointer data)
{
    GError **error = data;
    if (*error)
        return;
    g_autofree char *flag =
        g_strdup(g_str_has_prefix(pointer, "/hardware") ? "hardware" : strrchr(pointer, '/') + 1);
    lr_fail(error, "--%s: %s", g_strdelimit(flag, "_", '-'), message);
}

static bool parse_flags(LrOverrides *overrides, const LrOverrideOptions *options, GError **error)
{
    g_autoptr(json_t) level = json_object(), gates = json_object();
    if (options->hardware && !parse_hardware(level, options->hardware, error))
        return false;
    if (options->min_attainment)
        json_object_set_new(gates, "min_attainment", lr_json_from_string(options->min_attainment));
    if (options->tolerance)
        json_object_set_new(gates, "tolerance", lr_json_from_string(options->tolerance));
    if (json_object_size(gates))
        json_object_set(level, "gates", gates);
    GError *error_message = nullptr;
    lr_criteria_check(level, set_flag_error, &error_message);
    if (error_message) {
        g_propagate_error(error, error_message);
        return false;
    }
    merge_into(&overrides->flags, level);
    return true;
}

LrOverrides *lr_overrides_load(const LrOverrideOptions *options, GError **error)
{
    g_autoptr(LrOverrides) overrides = g_new0(LrOverrides, 1);
    overrides->by_test = json_object();
    overrides->applied = g_hash_table_new(nullptr, nullptr);
    overrides->results = g_hash_table_new_full(cache_key_hash, cache_key_equal, cache_key_free,
                                               (GDestroyNotify)json_decref);
    for (char **path = options->sol_files; path && *path; path++)
        if (!load_sol_file(overrides, *path, error))
            return nullptr;
    // Only one of CloudAI's system and scenario files needs to contain targets.
    if (options->sol_files && !overrides->common && !json_object_size(overrides->by_test)) {
        lr_fail(error, "--sol %s: contains no sol, hardware or gates", options->sol_files[0]);
        return nullptr;
    }
    return parse_flags(overrides, options, error) ? g_steal_pointer(&overrides) : nullptr;
}

void lr_overrides_free(LrOverrides *overrides)
{
    json_decref(overrides->common);
    json_decref(overrides->by_test);
    json_decref(overrides->flags);
    g_hash_table_unref(overrides->applied);
    g_hash_table_unref(overrides->results);
    g_free(overrides);
}

json_t *lr_overrides_apply(LrOverrides *overrides, const char *name, json_t *criteria)
{
    CacheKey cache_key = {criteria, json_object_get(overrides->by_test, name)};
    json_t *result = nullptr;
    if (g_hash_table_lookup_extended(overrides->results, &cache_key, nullptr, (gpointer *)&result))
        return json_incref(result);
    result = lr_criteria_merge(criteria, overrides->common);
    merge_into(&result, cache_key.own);
    merge_into(&result, overrides->flags);
    json_incref(criteria);
    g_hash_table_add(overrides->applied, cache_key.own);
    g_hash_table_insert(overrides->results, g_memdup2(&cache_key, sizeof cache_key), result);
    return json_incref(result);
}

// As that of another workload is, once its targets are omitted.
static bool is_empty_level(json_t *level)
{
    for (const char *const *name = sections; *name; name++)
        if (json_object_size(json_object_get(level, *name)))
            return false;
    return true;
}

void lr_overrides_report_unused(const LrOverrides *overrides, GPtrArray *findings)
{
    const char *id;
    json_t *own;
    json_object_foreach (overrides->by_test, id, own)
        if (!g_hash_table_contains(overrides->applied, own) && !is_empty_level(own))
            lr_findings_add(findings, LR_FINDING(test_criteria_unmatched),
                            LR_VALUES(LR_TEXT("test", id)));
}
