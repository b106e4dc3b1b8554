#include "compat/import/cloudai_workloads.h"

#include "util/format.h"
#include "util/json_access.h"

#define MANAGED_ETCD_ENDPOINTS "http://$NIXL_ETCD_ENDPOINTS"
#define ALLTOALLV_PATH "/opt/nccl-tests/build/alltoallv_perf"
constexpr int DEFAULT_ASIO_PORT = 12345;

// CloudAI passes each of these even if the test does not set it.
static const char nccl_defaults[] = {
#embed "cloudai_nccl_defaults.json"
    , 0};

json_t *lr_cloudai_get_axes(LrCloudaiTest *test, const char *kind)
{
    return lr_json_get_or_add_object(lr_json_get_or_add_object(test->test, "matrix"), kind);
}

void lr_cloudai_append_shell_text(LrCloudaiTest *test, const char *text)
{
    const char *existing = lr_json_get_string(test->test, "command_args");
    json_object_set_new(test->test, "command_args",
                        existing ? json_sprintf("%s %s", existing, text) : json_string(text));
}

// Returns a new reference; null if `key` is absent.
static json_t *consume_argument(LrCloudaiTest *test, const char *key)
{
    json_t *value = json_incref(json_object_get(test->arguments, key));
    json_object_del(test->arguments, key);
    return value;
}

static bool has_argument(const LrCloudaiTest *test, const char *key, const char *value)
{
    return g_strcmp0(lr_json_get_string(test->arguments, key), value) == 0;
}

// Formats a scalar. A list is a sweep: it becomes an axis, and the result is its placeholder.
static char *format_value(LrCloudaiTest *test, const char *key, json_t *value)
{
    if (json_is_array(value)) {
        json_object_set(lr_cloudai_get_axes(test, "parameters"), key, value);
        return g_strdup_printf("{%s}", key);
    }
    char *text = lr_json_format_scalar(value);
    if (!text)
        lr_importer_fail(test->importer, "%s: cmd_args.%s must be a value or a list of values",
                         test->id, key);
    return text ?: g_strdup("");
}

static void set_binary(LrCloudaiTest *test, const char *key)
{
    g_autoptr(json_t) value = consume_argument(test, key);
    g_autofree char *binary = format_value(test, key, value);
    json_object_set_new(test->test, "binary", json_string(binary));
}

static void set_variable_reference(LrCloudaiTest *test, const char *name)
{
    json_object_set_new(lr_json_get_or_add_object(test->test, "env_variables"), name,
                        json_sprintf("${%s}", name));
}

// Appends `flag` and `value`, as one argument if `is_joined`.
static void add_option(LrCloudaiTest *test, const char *flag, const char *key, json_t *value,
                       bool is_joined)
{
    g_autofree char *text = lr_json_format_scalar(value);
    if (lr_importer_omit_secret(test->importer, key, text ?: "")) {
        g_autofree char *name = g_ascii_strup(key, -1);
        g_strcanon(name, G_CSET_A_2_Z G_CSET_DIGITS, '_');
        set_variable_reference(test, name);
        g_free(text);
        text = g_strdup_printf("\"$%s\"", name);
    } else {
        g_free(text);
        text = format_value(test, key, value);
    }
    g_autofree char *option = g_strconcat(flag, is_joined ? "=" : " ", text, nullptr);
    json_t *args = lr_json_get_or_add_array(test->test, "args");
    if (strchr(text, '$')) {
        lr_cloudai_append_shell_text(test, option);
    } else if (is_joined) {
        json_array_append_new(args, json_string(option));
    } else {
        json_array_append_new(args, json_string(flag));
        json_array_append_new(args, json_string(text));
    }
}

// CloudAI reads this matrix from the output of its MoE benchmark, which linerate does not run.
static void import_traffic_matrix(LrCloudaiTest *test)
{
    g_autoptr(json_t) is_used = consume_argument(test, "use_deepep_matrix");
    g_autoptr(json_t) path = consume_argument(test, "alltoallv_matrix_container_path");
    if (!json_is_true(is_used))
        return;
    const char *container_path = json_string_value(path) ?: "/tmp/traffic_matrix.txt";
    json_array_append_new(test->mounts, json_sprintf("${DEEPEP_MATRIX_FILE}:%s", container_path));
    json_object_set_new(lr_json_get_or_add_object(test->test, "env_variables"),
                        "NCCL_TESTS_ALLTOALLV_MATRIX_FILE", json_string(container_path));
    lr_importer_add_note(test->importer,
                         "%s: set DEEPEP_MATRIX_FILE to the MoE benchmark's nccl_matrix.txt",
                         test->id);
}

static void import_nccl(LrCloudaiTest *test)
{
    json_t *arguments = json_loads(nccl_defaults, 0, nullptr), *value;
    json_object_update_new(arguments, test->arguments);
    test->arguments = arguments;

    const char *subtest =
        json_string_value(lr_json_get_item(json_object_get(arguments, "subtest_name"), 0)) ?: "";
    json_t *standalone_mpi = json_object_get(test->definition, "standalone_mpi");
    test->is_single_process = !standalone_mpi && !g_str_has_suffix(subtest, "_mpi");
    if (!standalone_mpi && has_argument(test, "subtest_name", "alltoallv_perf_mpi"))
        json_object_set_new(arguments, "subtest_name", json_string(ALLTOALLV_PATH));
    set_binary(test, "subtest_name");
    import_traffic_matrix(test);
    g_autoptr(json_t) min_bandwidth = consume_argument(test, "min_busbw");
    if (min_bandwidth)
        json_object_set_new(test->test, "gates",
                            json_pack("{s[{sO}]}", "limits", "min", min_bandwidth));
    const char *key;
    json_object_foreach (arguments, key, value) {
        g_autofree char *flag = g_strconcat(strlen(key) > 1 ? "--" : "-", key, nullptr);
        add_option(test, flag, key, value, false);
    }
}

// Point-to-point, one-sided and startup benchmarks reject --full.
static bool accepts_full_flag(const char *benchmark)
{
    return !g_regex_match_simple("latency|_bw|_bibw|_multi_lat|_mbw_mr|^osu_init$|^osu_hello$",
                                 benchmark, 0, 0);
}

// --full only adds columns, so a sweep that mixes both kinds of benchmark omits it.
static void import_osu(LrCloudaiTest *test)
{
    g_autoptr(json_t) full = consume_argument(test, "full");
    bool passes_full = !json_is_false(full);
    LR_FOREACH_ITEM (benchmark, json_object_get(test->arguments, "benchmark"))
        passes_full = passes_full && accepts_full_flag(json_string_value(benchmark) ?: "");
    json_object_set_new(test->test, "test_binary_dir", consume_argument(test, "benchmarks_dir"));
    set_binary(test, "benchmark");
    json_object_set_new(test->arguments, "full", passes_full ? json_true() : nullptr);

    const char *key;
    json_t *value;
    json_object_foreach (test->arguments, key, value) {
        g_autofree char *flag = g_strdelimit(g_strconcat("--", key, nullptr), "_", '-');
        if (json_is_true(value))
            json_array_append_new(lr_json_get_or_add_array(test->test, "args"), json_string(flag));
        else if (!json_is_false(value))
            add_option(test, flag, key, value, false);
    }
}

// CloudAI starts etcd and resolves the first node's address; linerate takes both from variables.
static void import_nixl_runtime(LrCloudaiTest *test)
{
    json_t *arguments = test->arguments;
    for (const char *const *key = LR_STRV("etcd_path", "wait_etcd_for", "etcd_image_url"); *key;
         key++)
        json_object_del(arguments, *key);
    g_autoptr(json_t) endpoints = consume_argument(test, "etcd_endpoints");
    if (has_argument(test, "runtime_type", "ASIO")) {
        if (!json_object_get(arguments, "asio_address")) {
            set_variable_reference(test, "NIXL_ASIO_ADDRESS");
            lr_importer_add_note(test->importer,
                                 "%s: set NIXL_ASIO_ADDRESS to the first node's IPv4 address",
                                 test->id);
        }
        json_object_update_missing_new(arguments,
                                       json_pack("{ss si}", "asio_address", "$NIXL_ASIO_ADDRESS",
                                                 "asio_port", DEFAULT_ASIO_PORT));
        return;
    }
    for (const char *const *key = LR_STRV("runtime_type", "asio_address", "asio_port"); *key; key++)
        json_object_del(arguments, *key);
    const char *url = json_string_value(endpoints) ?: MANAGED_ETCD_ENDPOINTS;
    if (*url)
        json_object_set_new(arguments, "etcd-endpoints", json_string(url));
    if (g_str_equal(url, MANAGED_ETCD_ENDPOINTS)) {
        set_variable_reference(test, "NIXL_ETCD_ENDPOINTS");
        lr_importer_add_note(test->importer,
                             "%s: start etcd, and set NIXL_ETCD_ENDPOINTS to its HOST:PORT",
                             test->id);
    }
}

static json_t *parse_buffer_size(LrCloudaiTest *test, json_t *value)
{
    if (json_is_array(value)) {
        json_t *sizes = json_array();
        LR_FOREACH_ITEM (item, value)
            json_array_append_new(sizes, parse_buffer_size(test, item));
        return sizes;
    }
    g_autofree char *text = lr_json_format_scalar(value);
    guint64 size_bytes = 0;
    if (!text || !lr_parse_size(text, &size_bytes))
        lr_importer_fail(test->importer, "%s: total_buffer_size must be a size such as 64mb",
                         test->id);
    return json_integer((json_int_t)size_bytes);
}

// CloudAI backs these paths with temporary files in its output directory.
static void import_nixl_storage(LrCloudaiTest *test)
{
    const char *path = lr_json_get_string(test->arguments, "filepath");
    if (path) {
        json_t *absolute_path = json_sprintf("%s%s", *path == '/' ? "" : "/", path);
        json_array_append_new(
            test->mounts, json_sprintf("${NIXL_STORAGE_DIR}:%s", json_string_value(absolute_path)));
        json_object_set_new(test->arguments, "filepath", absolute_path);
        lr_importer_add_note(test->importer,
                             "%s: set NIXL_STORAGE_DIR to a directory on the storage to measure",
                             test->id);
    }
    if (json_object_get(test->arguments, "device_list"))
        lr_importer_add_note(test->importer,
                             "%s: create the files of device_list and add them to container.mounts",
                             test->id);
}

static void import_nixl(LrCloudaiTest *test)
{
    json_t *backend = lr_json_get_item(json_object_get(test->arguments, "backend"), 0);
    bool is_network = g_ascii_strcasecmp(json_string_value(backend) ?: "", "UCX") == 0;
    bool is_independent = has_argument(test, "launch_mode", "independent");
    json_object_del(test->arguments, "launch_mode");
    test->ranks_per_node = 1;
    test->min_rank_count = is_network && !is_independent ? 2 : 1;
    test->is_single_process = !is_network && !is_independent;
    set_binary(test, "path_to_benchmark");
    import_nixl_runtime(test);
    import_nixl_storage(test);
    json_t *value = json_object_get(test->arguments, "total_buffer_size");
    if (value)
        json_object_set_new(test->arguments, "total_buffer_size", parse_buffer_size(test, value));
    const char *key;
    json_object_foreach (test->arguments, key, value) {
        g_autofree char *flag = g_strconcat("--", key, nullptr);
        add_option(test, flag, key, value, true);
    }
}

const LrCloudaiWorkload *lr_cloudai_find_workload(const char *template_name)
{
    static const LrCloudaiWorkload workloads[] = {
        {"NcclTest", " ", import_nccl},
        {"OSUBench", "=", import_osu},
        {"NIXLBench", nullptr, import_nixl},
    };
    for (guint i = 0; i < G_N_ELEMENTS(workloads); i++)
        if (g_str_equal(template_name, workloads[i].template_name))
            return &workloads[i];
    return nullptr;
}
