#include "compat/import/import_amd.h"

#include "compat/import/amd.h"
#include "util/json_access.h"

#define RUNNER_CONFIG "/etc/test-runner/config.json"
#define RUNNER_LOGS "/var/log/amd-test-runner"
constexpr int RUNNER_START_SECONDS = 120;
// As in deploy/kubernetes, whose config the result replaces.
constexpr int KEEP_REPORT_COUNT = 48;

bool lr_import_amd_recognizes(json_t *document)
{
    json_t *data = json_object_get(document, "data");
    return g_strcmp0(lr_json_get_string(document, "kind"), "ConfigMap") == 0 &&
           (json_object_get(data, "TESTS_JSON") ||
            g_strcmp0(lr_json_get_string(json_object_get(document, "metadata"), "name"),
                      "cluster-validation-config") == 0);
}

static void read_launcher_variables(LrAmdImporter *amd)
{
    g_auto(GStrv) lines = lr_amd_get_lines(amd, "MPI_LAUNCHER_ENV_VARS");
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) pair = lr_amd_parse_assignment(amd, *line);
        if (!pair) {
            lr_amd_skip_line(amd, "MPI_LAUNCHER_ENV_VARS", *line);
            continue;
        }
        json_object_set_new(amd->data, pair[0], json_string(pair[1]));
        json_object_set_new(amd->unused_keys, pair[0], json_true());
    }
}

static void export_variable(LrAmdImporter *amd, const char *entry, json_t *environment)
{
    g_auto(GStrv) pair = g_strsplit(entry, "=", 2);
    // Without a value, uses the ConfigMap's; ranks inherit the image's variables anyway.
    if (pair[0])
        lr_amd_export_variable(amd, environment, pair[0],
                               pair[1] ?: lr_amd_get_string(amd, pair[0], ""));
}

// The script gathers mpirun's options in RCCL_ENV, and then writes them to a file.
static void read_rccl_options(LrAmdImporter *amd, json_t *environment, json_t *mpi_args)
{
    g_auto(GStrv) lines = lr_amd_get_lines(amd, "RCCL_ENV_VARS");
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) pair = lr_amd_parse_assignment(amd, *line);
        g_auto(GStrv) argv = nullptr;
        if (pair && g_str_has_prefix(pair[0], "RCCL_ENV"))
            g_shell_parse_argv(pair[1], nullptr, &argv, nullptr);
        else if (!g_str_has_prefix(*line, "echo "))
            lr_amd_skip_line(amd, "RCCL_ENV_VARS", *line);
        for (char **argument = argv; argument && *argument; argument++)
            if (g_str_equal(*argument, "-x") && argument[1])
                export_variable(amd, *++argument, environment);
            else
                json_array_append_new(mpi_args, json_string(*argument));
    }
}

static json_t *build_field_variable(const char *name, const char *path)
{
    return json_pack("{ss s{s{ss}}}", "name", name, "valueFrom", "fieldRef", "fieldPath", path);
}

// Takes ownership of `tests`.
static json_t *build_test_runner_configuration(LrAmdImporter *amd, json_t *tests)
{
    json_t *container =
        json_pack("{s[oooo] s[{ss ss}]}", "env", build_field_variable("POD_NAME", "metadata.name"),
                  build_field_variable("POD_NAMESPACE", "metadata.namespace"),
                  build_field_variable("POD_UID", "metadata.uid"),
                  build_field_variable("NODE_NAME", "spec.nodeName"), "volumeMounts", "name",
                  "logs", "mountPath", RUNNER_LOGS);
    json_t *pod = json_pack("{s{ss s[o] s[{ss s{ss ss}}]}}", "spec", "serviceAccountName",
                            "cluster-validation-sa", "containers", container, "volumes", "name",
                            "logs", "hostPath", "path", RUNNER_LOGS, "type", "DirectoryOrCreate");
    lr_importer_add_note(amd->importer,
                         "the GPU test runs as AMD's service account, cluster-validation-sa, which "
                         "must exist in the namespace");
    return json_pack("{si s{ss} s{sb sb so} so}", "num_gpus",
                     lr_amd_get_integer(amd, "GPU_PER_WORKER", "8"), "env_variables",
                     "TEST_TRIGGER", "MANUAL", "kubernetes", "entrypoint", true, "privileged", true,
                     "pod_template", pod, "tests", tests);
}

// Takes ownership of `file`, the config of AMD's GPU test runner.
static json_t *build_runner_test(const char *name, const char *image, json_t *file,
                                 json_int_t timeout)
{
    return json_pack("{ss sI s{ss s{so}}}", "name", name, "timeout", timeout, "kubernetes", "image",
                     image, "files", RUNNER_CONFIG, file);
}

static json_t *build_gpu_test(LrAmdImporter *amd, json_t *gpu_stage)
{
    const char *name = lr_json_get_string(gpu_stage, "Name"),
               *image = lr_json_get_string(gpu_stage, "Image");
    json_int_t seconds = json_integer_value(json_object_get(gpu_stage, "TimeoutSeconds"));
    json_int_t iteration_count =
        MAX(1, json_integer_value(json_object_get(gpu_stage, "Iterations")));
    if (!name || !image || seconds < 1 ||
        (double)seconds * (double)iteration_count > G_MAXINT / 2) {
        lr_importer_fail(amd->importer,
                         "data.GPU_VALIDATION_STAGES_JSON: a stage lacks its Name, its Image or "
                         "a usable TimeoutSeconds");
        return nullptr;
    }
    json_t *test = json_pack("{sI sb}", "Iterations", iteration_count, "StopOnFailure", true);
    json_object_update(test, gpu_stage);
    json_object_del(test, "Name");
    json_object_del(test, "Image");
    json_object_del(test, "Skip");
    json_t *file =
        json_pack("{s{s{s{s{s{s{s[o]}}}}}}}", "TestConfig", "GPU_HEALTH_CHECK",
                  "TestLocationTrigger", "global", "TestParameters", "MANUAL", "TestCases", test);
    return build_runner_test(name, image, file, seconds * iteration_count + RUNNER_START_SECONDS);
}

// The multi-phase ConfigMap lists GPU test stages, each with its own image.
static void import_gpu_stages(LrAmdImporter *amd)
{
    g_autoptr(json_t) gpu_stages = lr_amd_get_json(amd, "GPU_VALIDATION_STAGES_JSON");
    if (!json_is_array(gpu_stages))
        lr_importer_fail(amd->importer, "data.GPU_VALIDATION_STAGES_JSON is not a list");
    g_autoptr(json_t) tests = json_array();
    LR_FOREACH_ITEM (gpu_stage, gpu_stages) {
        if (json_is_true(json_object_get(gpu_stage, "Skip")))
            lr_importer_add_note(amd->importer, "omitted the skipped GPU stage %s",
                                 lr_json_get_string(gpu_stage, "Name") ?: "");
        else
            json_array_append_new(tests, build_gpu_test(amd, gpu_stage));
    }
    bool skip = lr_amd_get_boolean(amd, "SKIP_GPU_HW_ACCEPTANCE", "false");
    if (json_array_size(tests))
        lr_amd_add_stage(amd, "gpu", "node", !skip,
                         build_test_runner_configuration(amd, json_incref(tests)));
    lr_amd_label_phase(amd, "gpu", "PHASE1_LABEL_KEY", "amd.com/gpu-hw-acceptance");
}

static void import_test_runner(LrAmdImporter *amd)
{
    json_t *test =
        build_runner_test("test-runner", lr_amd_get_string(amd, "TEST_RUNNER_IMAGE", nullptr),
                          json_string(lr_amd_get_string(amd, "GPU_VALIDATION_TESTS_JSON", nullptr)),
                          lr_amd_get_integer(amd, "TEST_RUNNER_JOB_WAIT_TIME", "1200"));
    lr_amd_add_stage(amd, "gpu", "node", !lr_amd_get_boolean(amd, "SKIP_GPU_VALIDATION", "false"),
                     build_test_runner_configuration(amd, json_pack("[o]", test)));
    const char *passed =
        lr_amd_get_string(amd, "TEST_RUNNER_SUCCESS_LABEL", "amd.com/gpu-validation-test=passed");
    const char *failed =
        lr_amd_get_string(amd, "TEST_RUNNER_FAILURE_LABEL", "amd.com/gpu-validation-test=failed");
    lr_amd_label_stage(amd, "gpu", json_string(passed), json_string(failed));
}

static json_t *build_rccl_tests(LrAmdImporter *amd)
{
    g_autoptr(json_t) listed = lr_amd_get_json(amd, "TESTS_JSON");
    json_t *tests = json_array();
    LR_FOREACH_ITEM (test, json_object_get(listed, "tests")) {
        const char *name = lr_json_get_string(test, "name");
        json_t *threshold = json_object_get(test, "threshold");
        g_autoptr(json_t) limit =
            json_is_string(threshold)
                ? json_loads(json_string_value(threshold), JSON_DECODE_ANY, nullptr)
                : json_incref(threshold);
        if (!name || !json_is_number(limit))
            lr_importer_fail(amd->importer,
                             "data.TESTS_JSON: a test lacks its name or a numeric threshold");
        json_array_append_new(tests, lr_amd_build_rccl_test(name, json_number_value(limit)));
    }
    if (!json_array_size(tests))
        lr_importer_fail(amd->importer, "data.TESTS_JSON lists no tests");
    return tests;
}

static json_t *build_rccl_arguments(LrAmdImporter *amd)
{
    int checks = lr_amd_get_integer(amd, "CHECK_ITER_COUNT", "0");
    if (!checks)
        lr_importer_add_note(
            amd->importer,
            "changed CHECK_ITER_COUNT from 0 to 1, so that a data mismatch fails a test");
    return json_pack("[ss ss ss ss ss ss so]", "-b", lr_amd_get_string(amd, "START_MSG_SIZE", "1K"),
                     "-e", lr_amd_get_string(amd, "END_MSG_SIZE", "2G"), "-f",
                     lr_amd_get_string(amd, "STEP_FACTOR", "2"), "-g",
                     lr_amd_get_string(amd, "THREADS_PER_GPU", "1"), "-n",
                     lr_amd_get_string(amd, "ITER_COUNT", "6"), "-w",
                     lr_amd_get_string(amd, "WARMUP_ITER_COUNT", "20"), "-c",
                     json_sprintf("%d", MAX(checks, 1)));
}

static json_t *build_rccl_pod_settings(LrAmdImporter *amd)
{
    int physical = lr_amd_get_integer(amd, "PF_NIC_PER_WORKER", "0");
    int virtual = lr_amd_get_integer(amd, "VF_NIC_PER_WORKER", "0");
    const char *physical_network = lr_amd_get_string(amd, "PF_NIC_NAD_NAME", "amd-host-device-nad");
    const char *virtual_network =
        lr_amd_get_string(amd, "VF_NIC_NAD_NAME", "vf-amd-host-device-nad");
    return json_pack("{s{so* so*} s{si} s{s{s[{s[{ss ss sb}]}] s[{ss s{ss}}]}}}", "resources",
                     "amd.com/nic", physical ? json_integer(physical) : nullptr, "amd.com/vnic",
                     virtual ? json_integer(virtual) : nullptr, "networks",
                     physical ? physical_network : virtual_network, physical ?: virtual,
                     "pod_template", "spec", "containers", "volumeMounts", "name", "boot",
                     "mountPath", "/boot", "readOnly", true, "volumes", "name", "boot", "hostPath",
                     "path", "/boot");
}

static void import_rccl_stages(LrAmdImporter *amd, int workers)
{
    json_t *environment = json_object();
    json_t *mpi_args =
        json_pack("[sss]", "--mca", "btl_tcp_if_include", lr_amd_get_string(amd, "MCA_IF", "eth0"));
    read_rccl_options(amd, environment, mpi_args);
    int nodes = CLAMP(workers, 1, 2);
    json_t *rccl =
        json_pack("{si sI si si ss so so so so so}", "num_nodes", nodes, "num_ranks",
                  (json_int_t)nodes * lr_amd_get_integer(amd, "SLOTS_PER_WORKER", "8"), "num_gpus",
                  lr_amd_get_integer(amd, "GPU_PER_WORKER", "8"), "timeout",
                  lr_amd_get_integer(amd, "MPIJOB_WAIT_TIME", "240"), "test_binary_dir",
                  lr_amd_get_string(amd, "PERF_TEST_DIR", LR_AMD_TESTS_DIRECTORY), "args",
                  build_rccl_arguments(amd), "env_variables", environment, "mpi_args", mpi_args,
                  "kubernetes", build_rccl_pod_settings(amd), "tests", build_rccl_tests(amd));
    bool enabled = !lr_amd_get_boolean(amd, "SKIP_RCCL_TEST", "false");
    lr_amd_add_stage(amd, "rccl", nodes > 1 ? "pair" : "node", enabled, rccl);
    // Health checks alone have no bandwidth to compare with a reference.
    if (!enabled)
        json_object_set_new(json_object_get(amd->config, "validation"), "relative", json_true());
    if (workers > 2)
        json_array_append_new(json_object_get(json_object_get(amd->config, "validation"), "stages"),
                              json_pack("{ss ss ss sb si}", "name", "rccl-group", "scope", "group",
                                        "config", "rccl", "enabled", enabled, "group_size",
                                        workers));
    lr_importer_add_note(
        amd->importer,
        "AMD's thresholds are on the average over all sizes: set `hardware` to evaluate "
        "the fabric's speed");
}

static json_t *build_node_selector(LrAmdImporter *amd)
{
    g_auto(GStrv) lines = lr_amd_get_lines(amd, "NODE_SELECTOR_LABELS");
    g_autoptr(GString) selector = g_string_new(nullptr);
    for (char **line = lines; *line; line++)
        g_string_append_printf(selector, "%s%s", selector->len ? "," : "",
                               *line + strspn(*line, "- \t"));
    return selector->len ? json_string(selector->str) : nullptr;
}

// The two verdicts that AMD lacks share the key of its success label.
static json_t *build_verdict_labels(LrAmdImporter *amd)
{
    const char *passed =
        lr_amd_get_string(amd, "SUCCESS_LABEL", "amd.com/cluster-validation-status=passed");
    int key = (int)strcspn(passed, "=");
    return json_pack(
        "{ss ss ss so so}", "candidate",
        lr_amd_get_string(amd, "CANDIDATE_LABEL", "amd.com/cluster-validation-candidate=true"),
        "passed", passed, "failed",
        lr_amd_get_string(amd, "FAILURE_LABEL", "amd.com/cluster-validation-status=failed"),
        "flaky", json_sprintf("%.*s=flaky", key, passed), "undecided",
        json_sprintf("%.*s=undecided", key, passed));
}

// The last phase writes the overall label, unless it has its own label key.
static void import_last_phase(LrAmdImporter *amd, json_t *kubernetes)
{
    const char *key = lr_amd_get_string(amd, "PHASE5_LABEL_KEY", "");
    if (!*key)
        return;
    g_autofree char *passed = g_strconcat(key, "=passed", nullptr);
    const char *overall = lr_json_get_string(json_object_get(kubernetes, "labels"), "passed");
    if (strncmp(overall, passed, strlen(key) + 1) != 0)
        lr_amd_label_phase(amd, "rccl", "PHASE5_LABEL_KEY", nullptr);
    const char *suffix =
        lr_amd_get_string(amd, "PHASE_FAILURE_REASON_ANNOTATION_SUFFIX", "-failure-reason");
    json_object_set_new(json_object_get(kubernetes, "annotations"), "reason",
                        json_sprintf("%s%s", key, suffix));
}

static void import_all(LrAmdImporter *amd)
{
    read_launcher_variables(amd);
    int workers = lr_amd_get_integer(amd, "WORKER_REPLICAS", "2");
    int min_workers = json_object_get(amd->data, "PHASE5_MIN_WORKERS")
                          ? MIN(workers, lr_amd_get_integer(amd, "PHASE5_MIN_WORKERS", "2"))
                          : workers;
    const char *image = lr_amd_get_string(amd, "ROCE_WORKLOAD_IMAGE", "");
    json_t *kubernetes = json_pack(
        "{ss so si s[s] si s{so* si si} so s{ss}}", "image",
        *image ? image : lr_amd_get_string(amd, "RCCL_WORKLOAD_IMAGE", nullptr), "mpirun",
        json_sprintf("%s/bin/mpirun", lr_amd_get_string(amd, "OMPI_DIR", "/root/ompi/install")),
        "ssh_port", lr_amd_get_integer(amd, "MPIRUN_SSH_PORT", "22"), "gpu_resources",
        "amd.com/gpu", "keep_reports", KEEP_REPORT_COUNT, "selection", "node_selector",
        build_node_selector(amd), "interval_minutes",
        lr_amd_get_integer(amd, "NODE_VALIDATION_INTERVAL_MINS", "10"), "min_nodes",
        MAX(min_workers, CLAMP(workers, 1, 2)), "labels", build_verdict_labels(amd), "annotations",
        "time",
        lr_amd_get_string(amd, "TIMESTAMP_ANNOTATION",
                          "amd.com/cluster-validation-last-run-timestamp"));
    json_object_set_new(amd->config, "kubernetes", kubernetes);
    json_object_set_new(amd->config, "test_configurations", json_object());
    json_object_set_new(amd->config, "validation", json_pack("{s[]}", "stages"));
    if (json_object_get(amd->data, "GPU_VALIDATION_STAGES_JSON"))
        import_gpu_stages(amd);
    else if (json_object_get(amd->data, "GPU_VALIDATION_TESTS_JSON"))
        import_test_runner(amd);
    lr_amd_import_phases(amd);
    import_rccl_stages(amd, workers);
    import_last_phase(amd, kubernetes);
}

void lr_import_amd(LrImporter *importer, json_t *document)
{
    g_autoptr(json_t) data = json_object();
    const char *key;
    json_t *value;
    // Accepts unquoted numbers, although kubectl rejects them.
    json_object_foreach (json_object_get(document, "data"), key, value) {
        g_autofree char *dump = json_dumps(value, JSON_ENCODE_ANY);
        json_object_set_new(data, key, json_string(json_string_value(value) ?: dump));
    }
    g_autoptr(json_t) unused_keys = json_copy(data);
    g_autoptr(json_t) config = json_object();
    LrAmdImporter amd = {data, unused_keys, config, importer};
    import_all(&amd);
    json_object_foreach (unused_keys, key, value)
        lr_importer_omit_key(importer, key,
                             g_str_has_suffix(key, "_SCRIPT")
                                 ? "linerate replaces this script, including any local changes"
                                 : "linerate has no such setting");
    if (!importer->error)
        lr_importer_merge_config(importer, config);
}
