// Imports rccl_config.json, in the nested layout or the older flat one. CVS's perf, regression,
// heatmap and acceptance suites become suites; pairwise and acceptance become validation stages.
#include "compat/import/cvs.h"
#include "compat/import/cvs_gates.h"
#include "compat/import/cvs_launch.h"
#include "util/json.h"
#include "util/json_access.h"

#include <math.h>

#define BASE_CONFIGURATION "rccl"
constexpr double DEFAULT_MONOTONIC_TOLERANCE_PERCENT = 5;
constexpr double DEFAULT_MONOTONIC_MIN_SIZE_BYTES = 1 << 30;

typedef struct {
    LrCvsSettings *settings;
    json_t *config; // the config built from this file; merged into the importer's
    bool is_flat_layout;
    const char *suffix; // distinguishes this file's names from an earlier file's
    int ranks_per_node;
    json_int_t rank_count;
    const char *gpus_per_rank;
    json_t *binaries;          // keys of an object, because CVS's own list has a duplicate
    json_t *data_types;        // or null
    const char *data_type_key; // the data types joined by "_", as in the keys of `results`
    LrCvsThresholds thresholds;
} RcclImport;

bool lr_cvs_is_rccl_config(json_t *document)
{
    return json_is_object(json_object_get(document, "rccl"));
}

// The nested layout only groups the flat layout's keys. Returns true if there is no such group.
static bool flatten_groups(LrCvsSettings *settings, json_t *rccl)
{
    bool is_flat_layout = true;
    for (const char *const *name =
             LR_STRV("mpi_params", "rccl_test_params", "cvs_params", "acceptance");
         *name; name++) {
        json_t *group = lr_cvs_consume_key(settings, *name);
        if (group && !json_is_object(group))
            lr_importer_fail(settings->importer, "%s must be an object", *name);
        if (group)
            is_flat_layout = false;
        json_object_update(settings->unused, group);
    }
    // As in CVS, rccl.results replaces cvs_params.results.
    if (json_is_object(json_object_get(rccl, "results")))
        json_object_set(settings->unused, "results", json_object_get(rccl, "results"));
    return is_flat_layout && !json_object_get(rccl, "profile");
}

// The values that `profile: acceptance` pins. CVS rejects a config that sets others.
static const char acceptance_pins[] = {
#embed "cvs_acceptance_pins.json"
    , 0};

// Returns true for `profile: acceptance`, after applying its pinned values. `pins` must outlive
// `settings`.
static bool apply_profile(LrCvsSettings *settings, json_t *pins)
{
    const char *profile = lr_cvs_consume_string(settings, "profile", nullptr);
    if (!profile)
        return false;
    if (g_ascii_strcasecmp(profile, "acceptance") != 0)
        lr_importer_fail(settings->importer, "unknown profile '%.40s'", profile);
    const char *key;
    json_t *pinned;
    json_object_foreach (pins, key, pinned) {
        json_t *value = json_object_get(settings->unused, key);
        g_autofree char *text = lr_json_format_scalar(value);
        bool matches = text && json_is_string(pinned)
                           ? g_ascii_strcasecmp(text, json_string_value(pinned)) == 0
                           : json_equal(value, pinned);
        if (value && !matches)
            lr_importer_fail(settings->importer, "%s conflicts with profile 'acceptance'", key);
    }
    json_object_update(settings->unused, pins);
    return true;
}

static json_t *add_configuration(RcclImport *import, const char *name)
{
    g_autofree char *full_name = g_strconcat(name, import->suffix, nullptr);
    json_t *configurations = lr_json_get_or_add_object(import->config, "test_configurations");
    json_t *configuration = lr_json_get_or_add_object(configurations, full_name);
    if (!g_str_equal(name, BASE_CONFIGURATION))
        json_object_set_new(configuration, "extends",
                            json_pack("s+", BASE_CONFIGURATION, import->suffix));
    return configuration;
}

static void add_base_configuration(RcclImport *import)
{
    LrCvsSettings *settings = import->settings;
    json_t *base = add_configuration(import, BASE_CONFIGURATION);
    json_object_update_new(
        base, lr_cvs_build_base_configuration(settings, import->config, import->is_flat_layout));
    int ranks_per_node = lr_cvs_consume_count(settings, "no_of_local_ranks",
                                              lr_cvs_consume_count(settings, "ranks_per_node", 8));
    json_int_t rank_count = lr_cvs_consume_count(settings, "no_of_global_ranks", 0);
    int default_node_count =
        import->is_flat_layout ? (int)ceil((double)rank_count / ranks_per_node) : 2;
    int node_count = lr_cvs_consume_count(settings, "no_of_nodes", default_node_count);
    import->ranks_per_node = ranks_per_node;
    import->rank_count = rank_count ?: (json_int_t)node_count * ranks_per_node;
    import->gpus_per_rank = lr_cvs_consume_string(settings, "threads_per_gpu", "1");
    if (node_count) {
        json_object_set_new(
            import->config, "mpi_args",
            lr_cvs_build_mpi_args(settings, json_object_get(base, "env_variables")));
    } else {
        // The flat layout's single-node test is one process on all GPUs.
        g_autofree char *gpu_count = g_strdup_printf("%d", ranks_per_node);
        import->gpus_per_rank = lr_intern_string(gpu_count);
    }
    json_object_update_new(base,
                           json_pack("{si sI si}", "num_nodes", MAX(node_count, 1), "num_ranks",
                                     MAX(import->rank_count, 1), "num_gpus", ranks_per_node));
}

// Only all_reduce has a Tree algorithm. Returns false if `test` has no other algorithm to run.
static bool exclude_tree_algorithm(json_t *test, json_t *matrix)
{
    json_t *algorithms = json_object_get(json_object_get(matrix, "env_variables"), "NCCL_ALGO");
    g_autoptr(json_t) exclusions = json_array();
    LR_FOREACH_ITEM (algorithm, algorithms)
        if (g_ascii_strcasecmp(json_string_value(algorithm), "tree") == 0)
            json_array_append_new(exclusions, json_pack("{sO}", "NCCL_ALGO", algorithm));
    if (!json_array_size(exclusions) ||
        g_str_equal(lr_json_get_string(test, "binary"), "all_reduce_perf"))
        return true;
    json_object_set_new(test, "matrix", json_pack("{sO}", "exclude", exclusions));
    return json_array_size(exclusions) < json_array_size(algorithms);
}

// Adds a configuration with a test for each of `binaries`, and returns it. `matrix` may be null.
static json_t *add_tests(RcclImport *import, const char *name, json_t *binaries,
                         const char *gpus_flag, json_t *matrix)
{
    json_t *configuration = add_configuration(import, name), *unused;
    bool sweeps_data_types = json_object_get(json_object_get(matrix, "parameters"), "datatype");
    json_object_set_new(configuration, "args",
                        sweeps_data_types ? json_pack("[ssss]", gpus_flag, import->gpus_per_rank,
                                                      "-d", "{datatype}")
                                          : json_pack("[ss]", gpus_flag, import->gpus_per_rank));
    json_object_set(configuration, "matrix", matrix);
    json_t *tests = lr_json_get_or_add_array(configuration, "tests");
    const char *binary;
    json_object_foreach (binaries, binary, unused) {
        g_autoptr(json_t) test = json_pack("{ss ss}", "name", binary, "binary", binary);
        if (exclude_tree_algorithm(test, matrix))
            json_array_append(tests, test);
    }
    return configuration;
}

static json_t *add_suite(RcclImport *import, const char *name)
{
    json_t *suite =
        json_pack("{ss+ ss+}", "name", name, import->suffix, "config", name, import->suffix);
    json_array_append_new(lr_json_get_or_add_array(import->config, "test_suites"), suite);
    return suite;
}

static void add_stage(RcclImport *import, const char *name, const char *scope,
                      const char *configuration_name)
{
    json_t *validation = lr_json_get_or_add_object(import->config, "validation");
    json_array_append_new(lr_json_get_or_add_array(validation, "stages"),
                          json_pack("{ss+ ss ss+}", "name", name, import->suffix, "scope", scope,
                                    "config", configuration_name, import->suffix));
}

// Returns true if some test got limits.
static bool add_gates(RcclImport *import, json_t *configuration, const char *data_type_key,
                      bool with_limits)
{
    bool has_limits = false;
    LR_FOREACH_ITEM (test, json_object_get(configuration, "tests")) {
        LrCvsRun run = {lr_json_get_string(test, "binary"), data_type_key, import->rank_count};
        json_t *gates = lr_cvs_build_gates(&import->thresholds, &run, with_limits);
        has_limits = has_limits || json_object_get(gates, "limits");
        json_object_set_new(test, "gates", gates);
    }
    return has_limits;
}

static json_t *build_data_type_matrix(const RcclImport *import)
{
    return import->data_types ? json_pack("{s{sO}}", "parameters", "datatype", import->data_types)
                              : nullptr;
}

static void zip_axes(json_t *matrix, const char *first, const char *second)
{
    json_array_append_new(lr_json_get_or_add_array(matrix, "zip"),
                          json_pack("[ss]", first, second));
}

static void import_perf(RcclImport *import)
{
    g_autoptr(json_t) matrix = build_data_type_matrix(import);
    json_t *configuration = add_tests(import, "perf", import->binaries, "-g", matrix);
    add_suite(import, "perf");
    // Thresholds that are present but not verified would pass any cluster.
    if (add_gates(import, configuration, import->data_type_key, true) &&
        !import->thresholds.verify_bandwidth)
        lr_importer_add_note(import->settings->importer,
                             "verify_bus_bw is off, but the suite perf enforces the thresholds: "
                             "delete its limits if they do not apply to this cluster");
}

static void import_regression(RcclImport *import)
{
    static const struct {
        const char *key, *variable;
    } flat_axes[] = {
        {"rccl_algo", "NCCL_ALGO"},
        {"rccl_protocol", "NCCL_PROTO"},
        {"qp_scale", "NCCL_IB_QPS_PER_CONNECTION"},
        {"nccl_pxn_disable", "NCCL_PXN_DISABLE"},
    };
    LrCvsSettings *settings = import->settings;
    g_autoptr(json_t) axes = json_object();
    for (guint i = 0; i < G_N_ELEMENTS(flat_axes); i++)
        json_object_set_new(axes, flat_axes[i].variable,
                            lr_cvs_consume_list(settings, flat_axes[i].key));
    json_t *declared = lr_cvs_consume_key(settings, "regression"), *values;
    const char *name;
    json_object_foreach (declared, name, values) {
        json_object_set(settings->unused, name, values);
        if (*name != '_' && !lr_is_secret_name(name))
            json_object_set_new(axes, name, lr_cvs_consume_list(settings, name));
    }
    if (!json_object_size(axes))
        return;
    g_autoptr(json_t) matrix = json_pack("{sO}", "env_variables", axes);
    if (json_object_get(axes, "NCCL_MIN_NCHANNELS") && json_object_get(axes, "NCCL_MAX_NCHANNELS"))
        zip_axes(matrix, "NCCL_MIN_NCHANNELS", "NCCL_MAX_NCHANNELS");
    json_t *configuration = add_tests(import, "regression", import->binaries,
                                      import->is_flat_layout ? "-g" : "-t", matrix);
    add_suite(import, "regression");
    // This suite passes no -d, so it runs rccl-tests' default data type.
    add_gates(import, configuration, "float", false);
}

// Each of `ranges` is "MIN-MAX", one count, or "default".
static void add_channel_axes(json_t *matrix, json_t *ranges)
{
    json_t *min_counts = json_array(), *max_counts = json_array();
    LR_FOREACH_ITEM (range, ranges) {
        const char *text = json_string_value(range), *dash = strchr(text, '-');
        text = g_ascii_strcasecmp(text, "default") == 0 ? "" : text;
        json_array_append_new(min_counts, json_stringn(text, strcspn(text, "-")));
        json_array_append_new(max_counts, json_string(dash ? dash + 1 : text));
    }
    json_object_set_new(
        matrix, "env_variables",
        json_pack("{so so}", "NCCL_MIN_NCHANNELS", min_counts, "NCCL_MAX_NCHANNELS", max_counts));
    zip_axes(matrix, "NCCL_MIN_NCHANNELS", "NCCL_MAX_NCHANNELS");
}

static void add_scale_axes(RcclImport *import, json_t *matrix, json_t *gpu_counts)
{
    json_t *ranks = json_array(), *nodes = json_array();
    LR_FOREACH_ITEM (item, gpu_counts) {
        double gpu_count =
            fmin(lr_cvs_parse_number(import->settings, "gpu_count_list", item, 1), G_MAXINT);
        json_array_append_new(ranks, json_integer((json_int_t)gpu_count));
        json_array_append_new(nodes,
                              json_integer((json_int_t)ceil(gpu_count / import->ranks_per_node)));
    }
    json_object_update_new(lr_json_get_or_add_object(matrix, "parameters"),
                           json_pack("{so so}", "num_ranks", ranks, "num_nodes", nodes));
    zip_axes(matrix, "num_ranks", "num_nodes");
}

// This sweep has no thresholds: CVS compares it with a reference file.
static void import_heatmap(RcclImport *import)
{
    g_autoptr(json_t) gpu_counts = lr_cvs_consume_list(import->settings, "gpu_count_list");
    g_autoptr(json_t) ranges = lr_cvs_consume_list(import->settings, "channel_config_list");
    const char *first_range = json_string_value(json_array_get(ranges, 0)) ?: "default";
    bool sweeps_channels =
        json_array_size(ranges) > 1 || g_ascii_strcasecmp(first_range, "default") != 0;
    if (!gpu_counts && !sweeps_channels)
        return;
    g_autoptr(json_t) matrix = build_data_type_matrix(import) ?: json_object();
    if (gpu_counts)
        add_scale_axes(import, matrix, gpu_counts);
    if (sweeps_channels)
        add_channel_axes(matrix, ranges);
    add_tests(import, "heatmap", import->binaries, "-g", matrix);
    add_suite(import, "heatmap");
}

static void import_pairwise(RcclImport *import)
{
    double min_bandwidth = lr_cvs_consume_number(import->settings, "pairwise_min_bw", 0, NAN);
    if (isnan(min_bandwidth))
        return;
    g_autoptr(json_t) limits = json_array();
    if (min_bandwidth > 0)
        json_array_append_new(limits, json_pack("{sf s{ss}}", "min", min_bandwidth, "match",
                                                "placement", "in_place"));
    lr_cvs_add_limits_by_rank_count(&import->thresholds, "all_reduce_perf", import->data_type_key,
                                    limits);
    g_autoptr(json_t) binaries = json_pack("{sb}", "all_reduce_perf", true);
    g_autoptr(json_t) matrix =
        g_str_equal(import->data_type_key, "float") ? nullptr : build_data_type_matrix(import);
    json_t *configuration = add_tests(import, "pairwise", binaries, "-g", matrix);
    if (json_array_size(limits))
        json_object_set_new(json_array_get(json_object_get(configuration, "tests"), 0), "gates",
                            json_pack("{sO}", "limits", limits));
    add_stage(import, "pairs", "pair", "pairwise");
    add_stage(import, "fleet", "group", "pairwise");
}

static json_t *build_monotonic_gates(LrCvsSettings *settings)
{
    double tolerance_percent = lr_cvs_consume_number(settings, "monotonic_tolerance_pct", 0,
                                                     DEFAULT_MONOTONIC_TOLERANCE_PERCENT);
    double min_size_bytes = lr_cvs_consume_number(settings, "monotonic_gate_min_size", 0,
                                                  DEFAULT_MONOTONIC_MIN_SIZE_BYTES);
    return json_pack("{s[{ss ss sf s{so}}]}", "dips", "metric", "bandwidth", "reference", "peak",
                     "margin", tolerance_percent / 100, "match", "size_bytes",
                     json_sprintf("%.0f..", min_size_bytes));
}

// The profile runs every collective on the whole cluster, repeatedly, for a fixed duration.
static void import_acceptance(RcclImport *import)
{
    LrImporter *importer = import->settings->importer;
    g_autoptr(json_t) matrix = build_data_type_matrix(import);
    json_t *configuration = add_tests(import, "acceptance", import->binaries, "-g", matrix);
    json_object_set_new(configuration, "gates", build_monotonic_gates(import->settings));
    add_stage(import, "acceptance", "group", "acceptance");
    lr_importer_add_note(importer,
                         "profile 'acceptance' repeats its sweep on all nodes: run linerate "
                         "validate --duration %ds",
                         lr_cvs_consume_count(import->settings, "duration_s", 0));

    json_t *hosts = json_object_get(json_object_get(importer->config, "launcher"), "hosts");
    json_int_t node_count = (json_int_t)json_array_size(hosts);
    if (node_count > 1)
        json_object_update_new(add_suite(import, "acceptance"),
                               json_pack("{sI sI}", "num_nodes", node_count, "num_ranks",
                                         node_count * import->ranks_per_node));
}

static json_t *consume_binaries(LrCvsSettings *settings, bool is_flat_layout)
{
    g_autoptr(json_t) collectives = lr_cvs_consume_list(settings, "rccl_collective");
    if (!collectives && is_flat_layout)
        collectives = json_pack("[s]", "all_reduce_perf");
    if (!collectives)
        collectives =
            json_pack("[ssssssssss]", "all_reduce_perf", "all_gather_perf", "scatter_perf",
                      "gather_perf", "reduce_perf", "reduce_scatter_perf", "sendrecv_perf",
                      "alltoall_perf", "alltoallv_perf", "broadcast_perf");
    json_t *binaries = json_object();
    LR_FOREACH_ITEM (binary, collectives)
        json_object_set(binaries, json_string_value(binary), json_true());
    return binaries;
}

static void import_suites(RcclImport *import, bool is_acceptance)
{
    LrCvsSettings *settings = import->settings;
    g_autoptr(json_t) binaries = consume_binaries(settings, import->is_flat_layout);
    g_autoptr(json_t) data_types = lr_cvs_consume_list(settings, "data_types")
                                       ?: lr_cvs_consume_list(settings, "data_type_list");
    g_auto(GStrv) data_type_names = lr_json_to_strv(data_types);
    g_autofree char *data_type_key =
        data_type_names ? g_strjoinv("_", data_type_names) : g_strdup("float");
    import->binaries = binaries;
    import->data_types = data_types;
    import->data_type_key = data_type_key;
    import->thresholds = lr_cvs_consume_thresholds(settings, import->is_flat_layout);
    if (is_acceptance) {
        import_acceptance(import);
    } else {
        import_perf(import);
        import_heatmap(import);
    }
    import_regression(import);
    import_pairwise(import);
    lr_cvs_finish_thresholds(&import->thresholds);
}

void lr_cvs_import_rccl(LrImporter *importer, json_t *document)
{
    json_t *existing = json_object_get(importer->config, "test_configurations");
    char name[32] = BASE_CONFIGURATION;
    for (guint number = 2; json_object_get(existing, name); number++)
        g_snprintf(name, sizeof name, BASE_CONFIGURATION "_%u", number);
    json_t *rccl = json_object_get(document, "rccl");
    g_autoptr(json_t) unused = json_copy(rccl);
    g_autoptr(json_t) config = json_object();
    g_autoptr(json_t) pins = json_loads(acceptance_pins, 0, nullptr);
    LrCvsSettings settings = {importer, unused};
    RcclImport import = {.settings = &settings,
                         .config = config,
                         .is_flat_layout = flatten_groups(&settings, rccl),
                         .suffix = name + strlen(BASE_CONFIGURATION)};
    bool is_acceptance = apply_profile(&settings, pins);

    if (g_ascii_strcasecmp(lr_json_get_string(unused, "env_source_script") ?: "", "none") == 0)
        lr_cvs_consume_key(&settings, "env_source_script");
    const char *title = lr_cvs_consume_string(&settings, "heatmap_title", nullptr);
    if (title)
        json_object_set_new(config, "system_configurations", json_pack("{ss}", "name", title));
    add_base_configuration(&import);
    import_suites(&import, is_acceptance);
    lr_cvs_report_unused_keys(&settings);
    lr_importer_merge_config(importer, config);
}
