// The multi-phase form of AMD's ConfigMap tests a node's GPU mesh, its NICs and its rails.
#include "compat/import/amd.h"

#define NIC_CHECK "/linerate/check-nics.sh"
#define RAIL_TEST "/linerate/test-rail.sh"
constexpr int MAX_RAILS = 256;

static const char nic_check[] = {
#embed "amd_check_nics.sh"
    , 0};
static const char rail_test[] = {
#embed "amd_test_rail.sh"
    , 0};

static bool has_phase(const LrAmdImporter *amd, const char *prefix)
{
    const char *key;
    json_t *value;
    json_object_foreach (amd->data, key, value)
        if (g_str_has_prefix(key, prefix))
            return true;
    return false;
}

static void import_mesh(LrAmdImporter *amd)
{
    g_autofree char *directory =
        g_strdup(lr_amd_get_string(amd, "PERF_TEST_DIR", LR_AMD_TESTS_DIRECTORY));
    json_t *environment = json_object();
    g_auto(GStrv) lines = lr_amd_get_lines(amd, "PHASE2_RCCL_ENV_VARS");
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) pair = lr_amd_parse_assignment(amd, *line);
        if (!pair) {
            lr_amd_skip_line(amd, "PHASE2_RCCL_ENV_VARS", *line);
        } else if (g_str_equal(pair[0], "PERF_TEST_DIR")) {
            g_free(directory);
            directory = g_strdup(pair[1]);
        } else {
            lr_amd_export_variable(amd, environment, pair[0], pair[1]);
        }
    }
    json_t *arguments = json_pack("[ss ss ss ss ss ss]", "-b",
                                  lr_amd_get_string(amd, "PHASE2_START_MSG_SIZE", "1K"), "-e",
                                  lr_amd_get_string(amd, "PHASE2_END_MSG_SIZE", "2G"), "-f",
                                  lr_amd_get_string(amd, "PHASE2_STEP_FACTOR", "2"), "-g", "1",
                                  "-n", lr_amd_get_string(amd, "PHASE2_ITER_COUNT", "6"), "-w",
                                  lr_amd_get_string(amd, "PHASE2_WARMUP_ITER_COUNT", "20"));
    json_t *test = lr_amd_build_rccl_test("all_reduce_perf",
                                          lr_amd_get_real(amd, "PHASE2_BW_THRESHOLD", "100"));
    int gpus = lr_amd_get_integer(amd, "GPU_PER_WORKER", "8");
    lr_amd_add_stage(
        amd, "mesh", "node", !lr_amd_get_boolean(amd, "SKIP_GPU_MESH_VALIDATION", "false"),
        json_pack("{si si si ss so so s[o]}", "num_ranks", gpus, "num_gpus", gpus, "timeout",
                  lr_amd_get_integer(amd, "PHASE2_JOB_WAIT_TIME", "600"), "test_binary_dir",
                  directory, "args", arguments, "env_variables", environment, "tests", test));
    lr_amd_label_phase(amd, "mesh", "PHASE2_LABEL_KEY", "amd.com/gpu-mesh-validation");
}

// Takes ownership of `pod_settings`, the `kubernetes` object.
static json_t *build_script_configuration(const char *name, const char *path, const char *script,
                                          int timeout, json_t *pod_settings)
{
    json_object_set_new(pod_settings, "files", json_pack("{ss}", path, script));
    return json_pack("{sb si si so s[{ss ss s[s]}]}", "is_gtest", false, "num_gpus", 0, "timeout",
                     timeout, "kubernetes", pod_settings, "tests", "name", name, "binary", "sh",
                     "args", path);
}

// The pod requests no NIC: otherwise a node with a missing NIC would be unschedulable instead of
// failing.
static void import_nics(LrAmdImporter *amd)
{
    bool checked = lr_amd_get_boolean(amd, "PHASE3_DRIVER_FW_CHECK_ENABLED", "true");
    bool strict = lr_amd_get_boolean(amd, "PHASE3_DRIVER_FW_STRICT", "true");
    json_t *image = json_object_get(json_object_get(amd->config, "kubernetes"), "image");
    json_t *configuration = build_script_configuration(
        "nic-health", NIC_CHECK, nic_check, lr_amd_get_integer(amd, "PHASE3_JOB_WAIT_TIME", "120"),
        json_pack("{s{s{sb}}}", "pod_template", "spec", "hostNetwork", true));
    json_object_set_new(
        configuration, "env_variables",
        json_pack("{so ss so sO*}", "NIC_COUNT",
                  json_sprintf("%d", lr_amd_get_integer(amd, "PHASE3_EXPECTED_NIC_COUNT", "8")),
                  "NIC_PCI_IDS", lr_amd_get_string(amd, "PHASE3_AMD_NIC_PCI_IDS", "1dd8:1002"),
                  "NIC_MIN_GIDS",
                  json_sprintf("%d", lr_amd_get_integer(amd, "PHASE3_MIN_GID_COUNT", "1")),
                  "NIC_IMAGE", checked && strict ? image : nullptr));
    lr_amd_add_stage(amd, "nics", "node", !lr_amd_get_boolean(amd, "SKIP_NIC_VALIDATION", "false"),
                     configuration);
    lr_amd_label_phase(amd, "nics", "PHASE3_LABEL_KEY", "amd.com/nic-health");
}

static void import_rails(LrAmdImporter *amd)
{
    int count = lr_amd_get_integer(amd, "PHASE4_RAIL_COUNT", "8");
    if (count < 1 || count > MAX_RAILS) {
        lr_importer_fail(amd->importer, "data.PHASE4_RAIL_COUNT is %d, not from 1 to %d", count,
                         MAX_RAILS);
        return;
    }
    const char *device = lr_amd_get_string(amd, "PHASE4_IB_DEV_PREFIX", "ionic_");
    const char *network =
        lr_amd_get_string(amd, "PHASE4_NAD_NAME_PREFIX", "amd-host-device-nad-rail-");
    json_t *rails = json_array(), *networks = json_object();
    for (int i = 0; i < count; i++) {
        g_autofree char *attachment = g_strdup_printf("%s%d", network, i);
        json_object_set_new(networks, attachment, json_integer(1));
        json_array_append_new(rails, json_sprintf("%s%d", device, i));
    }
    json_t *configuration =
        build_script_configuration("ib_write_bw", RAIL_TEST, rail_test,
                                   lr_amd_get_integer(amd, "PHASE4_PAIR_WAIT_TIME", "180"),
                                   json_pack("{sb s{si} so}", "privileged", true, "resources",
                                             "amd.com/nic", count, "networks", networks));
    double gigabits = lr_amd_get_real(amd, "PHASE4_BW_THRESHOLD", "380");
    json_object_update_new(configuration,
                           json_pack("{si s{s[{sf sb}]}}", "num_nodes", 2, "gates", "limits", "min",
                                     gigabits / 8, "required", true));
    json_t *stage = lr_amd_add_stage(amd, "rails", "rail",
                                     !lr_amd_get_boolean(amd, "SKIP_RAIL_BANDWIDTH_TEST", "false"),
                                     configuration);
    json_object_update_new(
        stage, json_pack("{so s{ss}}", "rails", rails, "rail_env_variables", "RAIL", "{rail}"));
    lr_amd_label_phase(amd, "rails", "PHASE4_LABEL_KEY", "amd.com/rail-bandwidth");
    lr_importer_add_note(
        amd->importer,
        "rails must reach %g Gb/s; AMD's script compared that value with megabytes a second",
        gigabits);
}

void lr_amd_import_phases(LrAmdImporter *amd)
{
    if (has_phase(amd, "PHASE2_"))
        import_mesh(amd);
    if (has_phase(amd, "PHASE3_"))
        import_nics(amd);
    if (has_phase(amd, "PHASE4_"))
        import_rails(amd);
}
