#include "compat/import/cloudai_test.h"

#include "compat/import/cloudai_workloads.h"
#include "util/hostlist.h"
#include "util/json_access.h"

constexpr int MAX_COUNT = 1000000;
constexpr int MAX_HOST_COUNT = 4 * LR_MAX_HOSTS;

// Keys that are imported, or that affect only CloudAI's own reports and scoring.
#define HANDLED_KEYS                                                                               \
    LR_STRV("id", "test_name", "path", "name", "description", "test_template_name", "cmd_args",    \
            "extra_cmd_args", "extra_env_vars", "extra_container_mounts", "standalone_mpi",        \
            "num_nodes", "nodes", "iterations", "time_limit", "sol", "dependencies", "weight",     \
            "ideal_perf", "agent", "agent_steps", "agent_metrics", "agent_reward_function",        \
            "agent_config")

// CloudAI also accepts a count as a string.
static json_int_t parse_count(LrCloudaiTest *test, const char *key, json_t *value,
                              json_int_t default_value)
{
    g_autofree char *text = lr_json_format_scalar(value);
    gint64 count = default_value;
    if (value && !g_ascii_string_to_signed(text ?: "", 10, 1, MAX_COUNT, &count, nullptr))
        lr_importer_fail(test->importer, "%s: %s must be an integer from 1 to %d", test->id, key,
                         MAX_COUNT);
    return count;
}

// Accepts "30m", "HH:MM", "HH:MM:SS" and "D-HH:MM:SS".
static void import_time_limit(LrCloudaiTest *test)
{
    static const char units[] = "smhdw";
    static const int unit_seconds[] = {1, 60, 3600, 86400, 604800};
    json_t *value = json_object_get(test->definition, "time_limit");
    if (!value)
        return;
    g_autofree char *text = g_ascii_strdown(json_string_value(value) ?: "", -1);
    g_auto(GStrv) abbreviated = g_regex_split_simple("^(\\d{1,9})([smhdw])$", text, 0, 0);
    g_auto(GStrv) clock =
        g_regex_split_simple("^(?:(\\d{1,4})-)?(\\d{1,6}):(\\d{1,6})(:\\d{1,6}|)$", text, 0, 0);
    gint64 seconds = 0;
    if (g_strv_length(abbreviated) > 2)
        seconds = g_ascii_strtoll(abbreviated[1], nullptr, 10) *
                  unit_seconds[strchr(units, *abbreviated[2]) - units];
    else if (g_strv_length(clock) > 4)
        seconds = g_ascii_strtoll(clock[1], nullptr, 10) * 86400 +
                  g_ascii_strtoll(clock[2], nullptr, 10) * 3600 +
                  g_ascii_strtoll(clock[3], nullptr, 10) * 60 +
                  g_ascii_strtoll(clock[4] + strspn(clock[4], ":"), nullptr, 10);
    else
        lr_importer_fail(test->importer,
                         "%s: time_limit must be HH:MM:SS or a duration such as 30m", test->id);
    json_object_set_new(test->test, "timeout", json_integer(seconds));
}

// Returns the number of nodes that `nodes` selects, or 0 if it is absent. An item is a host list
// or "PARTITION:GROUP:COUNT".
static json_int_t import_node_list(LrCloudaiTest *test, json_t *hosts)
{
    json_int_t node_count = 0;
    LR_FOREACH_ITEM (item, json_object_get(test->definition, "nodes")) {
        const char *spec = json_string_value(item) ?: "", *last_colon = strrchr(spec, ':');
        if (last_colon) {
            g_autoptr(json_t) count = json_string(last_colon + 1);
            node_count += parse_count(test, "the node count of a group in nodes", count, 1);
            lr_importer_add_note(test->importer, "%s: omitted the node group of %s: pass --hosts",
                                 test->id, spec);
            continue;
        }
        g_autoptr(GError) error = nullptr;
        g_auto(GStrv) names = lr_hostlist_expand(spec, &error);
        if (!names)
            lr_importer_fail(test->importer, "%s: nodes: %s", test->id, error->message);
        guint name_count = names ? g_strv_length(names) : 0;
        node_count += name_count;
        test->importer->host_count += name_count;
        if (test->importer->host_count > MAX_HOST_COUNT)
            lr_importer_fail(test->importer, "%s: nodes: past the limit of %d node names", test->id,
                             MAX_HOST_COUNT);
        if (test->importer->error)
            break;
        json_array_append(hosts, item);
    }
    return node_count;
}

static json_t *compute_rank_count(const LrCloudaiTest *test, json_int_t node_count)
{
    if (!test->ranks_per_node)
        return json_string("auto");
    return json_integer(MAX(node_count * test->ranks_per_node, test->min_rank_count));
}

static void import_rank_layout(LrCloudaiTest *test, json_t *hosts)
{
    json_t *declared = json_object_get(test->definition, "num_nodes");
    json_int_t listed_count = import_node_list(test, hosts);
    if (test->is_single_process) {
        json_object_update_new(test->test, json_pack("{si si}", "num_nodes", 1, "num_ranks", 1));
    } else if (!json_is_array(declared)) {
        json_int_t node_count = listed_count ?: parse_count(test, "num_nodes", declared, 1);
        json_object_update_new(test->test,
                               json_pack("{sI so}", "num_nodes", node_count, "num_ranks",
                                         compute_rank_count(test, node_count)));
    } else {
        json_t *axes = lr_cloudai_get_axes(test, "parameters");
        LR_FOREACH_ITEM (item, declared) {
            json_int_t node_count = parse_count(test, "num_nodes", item, 1);
            json_array_append_new(lr_json_get_or_add_array(axes, "num_nodes"),
                                  json_integer(node_count));
            json_array_append_new(lr_json_get_or_add_array(axes, "num_ranks"),
                                  compute_rank_count(test, node_count));
        }
        json_object_set_new(json_object_get(test->test, "matrix"), "zip",
                            json_pack("[[ss]]", "num_nodes", "num_ranks"));
    }
}

// Returns 0, one rank per GPU, if there is no system file.
static json_int_t find_ranks_per_node(LrCloudaiTest *test, json_t *system)
{
    json_t *standalone_mpi = json_object_get(test->definition, "standalone_mpi");
    if (standalone_mpi)
        return parse_count(test, "ranks_per_node",
                           json_object_get(standalone_mpi, "ranks_per_node"), 1);
    bool is_kubernetes = g_strcmp0(lr_json_get_string(system, "scheduler"), "kubernetes") == 0;
    const char *key = is_kubernetes ? "gpus_per_node" : "ntasks_per_node";
    return system ? parse_count(test, key, json_object_get(system, key), 1) : 0;
}

static void import_standalone_mpi(LrCloudaiTest *test)
{
    json_t *mpi = json_object_get(test->definition, "standalone_mpi");
    json_object_set(test->test, "test_binary_dir", json_object_get(mpi, "binary_dir"));
    LR_FOREACH_ITEM (item, json_object_get(mpi, "launcher_args")) {
        // mpi_args are split like shell text, and these arguments are literal.
        g_autofree char *quoted = g_shell_quote(json_string_value(item) ?: "");
        json_array_append_new(lr_json_get_or_add_array(test->test, "mpi_args"),
                              json_string(quoted));
    }
    if (!g_str_equal(lr_json_get_string(mpi, "launcher") ?: "mpirun", "mpirun"))
        lr_importer_add_note(test->importer,
                             "%s: omitted standalone_mpi.launcher: set paths.mpi_path", test->id);
}

static void import_variables(LrCloudaiTest *test)
{
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(test->definition, "extra_env_vars"), name, value) {
        g_autofree char *text = lr_json_format_scalar(value);
        if (json_is_array(value) && !lr_is_secret_name(name))
            json_object_set(lr_cloudai_get_axes(test, "env_variables"), name, value);
        else
            lr_importer_set_variable(test->importer,
                                     lr_json_get_or_add_object(test->test, "env_variables"), name,
                                     text ?: "");
    }
}

static void import_extra_arguments(LrCloudaiTest *test, const char *separator)
{
    const char *flag;
    json_t *value;
    json_object_foreach (json_object_get(test->definition, "extra_cmd_args"), flag, value) {
        g_autofree char *text = lr_json_format_scalar(value) ?: g_strdup("");
        if (!separator) {
            lr_importer_add_note(test->importer, "%s: omitted %s: CloudAI does not pass it either",
                                 test->id, flag);
        } else if (!lr_importer_omit_secret(test->importer, flag, text)) {
            g_autofree char *option = g_strconcat(flag, *text ? separator : "", text, nullptr);
            lr_cloudai_append_shell_text(test, option);
        }
    }
}

static void import_container(LrCloudaiTest *test, const char *image, json_t *system)
{
    if (!image || !*image)
        return;
    json_array_extend(test->mounts, json_object_get(test->definition, "extra_container_mounts"));
    const char *topology_file =
        lr_json_get_string(json_object_get(test->definition, "extra_env_vars"), "NCCL_TOPO_FILE")
            ?: lr_json_get_string(json_object_get(system, "global_env_vars"), "NCCL_TOPO_FILE");
    json_array_append_new(test->mounts, json_string(topology_file));
    json_object_set_new(test->test, "container",
                        json_array_size(test->mounts)
                            ? json_pack("{ss sO}", "image", image, "mounts", test->mounts)
                            : json_string(image));
}

static void report_omitted_settings(const LrCloudaiTest *test)
{
    const char *key;
    json_t *value;
    json_object_foreach (test->definition, key, value) {
        g_autofree char *path = g_strdup_printf("%s of %s", key, test->id);
        if (!g_strv_contains(HANDLED_KEYS, key))
            lr_importer_omit_key(test->importer, path, "linerate has no such setting for a test");
    }
    const char *agent = lr_json_get_string(test->definition, "agent");
    if (agent && !g_str_equal(agent, "grid_search"))
        lr_importer_add_note(test->importer, "%s: omitted the agent %s: every point is run",
                             test->id, agent);
}

static void report_unsupported_workload(LrImporter *importer, json_t *definition)
{
    const char *id = lr_json_get_string(definition, "id");
    const char *template_name = lr_json_get_string(definition, "test_template_name");
    lr_importer_add_note(importer, "not imported: %s, workload %s", id, template_name);
    if (json_object_get(definition, "sol"))
        lr_importer_add_lost_threshold(importer, "sol of %s: workload %s is not supported", id,
                                       template_name);
}

json_t *lr_cloudai_build_test(LrImporter *importer, json_t *definition, json_t *system,
                              json_t *hosts)
{
    const LrCloudaiWorkload *workload =
        lr_cloudai_find_workload(lr_json_get_string(definition, "test_template_name"));
    if (!workload) {
        report_unsupported_workload(importer, definition);
        return nullptr;
    }
    json_t *cmd_args = json_object_get(definition, "cmd_args");
    const char *id = lr_json_get_string(definition, "id");
    g_autoptr(json_t) mounts = json_array();
    LrCloudaiTest test = {
        .importer = importer,
        .id = id,
        .definition = definition,
        .arguments = json_object(),
        .test = json_pack("{ss ss*}", "name", id, "description",
                          lr_json_get_string(definition, "description")),
        .mounts = mounts,
    };
    json_object_update(test.arguments, cmd_args);
    json_object_del(test.arguments, "docker_image_url");
    test.ranks_per_node = find_ranks_per_node(&test, system);
    workload->import(&test);
    json_decref(test.arguments);

    import_extra_arguments(&test, workload->flag_separator);
    import_variables(&test);
    import_rank_layout(&test, hosts);
    import_standalone_mpi(&test);
    import_container(&test, lr_json_get_string(cmd_args, "docker_image_url"), system);
    import_time_limit(&test);
    json_int_t repeat =
        parse_count(&test, "iterations", json_object_get(definition, "iterations"), 1);
    if (repeat > 1)
        json_object_set_new(test.test, "repeat", json_integer(repeat));
    json_object_set(test.test, "sol", json_object_get(definition, "sol"));
    report_omitted_settings(&test);
    return test.test;
}
