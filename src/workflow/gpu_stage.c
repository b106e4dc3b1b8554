#include "workflow/gpu_stage.h"

#include "isolation/gpu_node_sets.h"
#include "launch/launcher.h"
#include "util/format.h"
#include "workflow/search_stage.h"
#include "workflow/stage_launch.h"

#include <stdio.h>

#define PATH_PREFIX "linerate-benchmark="

// Nodes of a set that are asked for the benchmark before it counts as missing.
constexpr guint MAX_LOOKUP_NODES = 3;

static const char find_benchmark_script[] = {
#embed "builtin/find_benchmark.sh"
    , 0};

static const char gpu_links_script[] = {
#embed "builtin/gpu_links.sh"
    , 0};

static GStrv build_lookup_arguments(const LrPlan *plan, const LrPlannedTest *test)
{
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_strv_builder_add_many(arguments, "-c", find_benchmark_script, "find-benchmark", test->binary,
                            nullptr);
    const char *directories[] = {test->binary_dir,
                                 g_environ_getenv(plan->expansion_environment, "NCCL_TESTS"),
                                 g_environ_getenv(plan->expansion_environment, "RCCL_TESTS")};
    for (guint i = 0; i < G_N_ELEMENTS(directories); i++)
        if (directories[i] && *directories[i])
            g_strv_builder_add(arguments, directories[i]);
    g_strv_builder_add(arguments, "/dev/null"); // an empty list would put "." in PATH
    return g_strv_builder_end(arguments);
}

// Null unless the lookup passed.
static char *read_benchmark_path(const LrTest *lookup)
{
    g_autofree char *log = nullptr;
    if (!lookup || lr_test_result_is_failure(lookup->result) || !lookup->log ||
        !g_file_get_contents(lookup->log->path, &log, nullptr, nullptr))
        return nullptr;
    const char *match = g_strrstr(log, PATH_PREFIX);
    const char *path = match ? match + strlen(PATH_PREFIX) : nullptr;
    return path ? g_strndup(path, strcspn(path, "\r\n")) : nullptr;
}

// Runs a script on `host`, in the test's container if it has one.
static char *look_up_benchmark(const LrStageRun *run, guint test_index, const char *host)
{
    const LrStageContext context = {.round = LR_BENCHMARK_LOOKUP_ROUND, .test_index = test_index};
    LrStageLaunch *launch =
        lr_stage_launch_new(run, context, g_memdup2(LR_STRV(host), 2 * sizeof host));
    launch->request.stage.scope = LR_SCOPE_REACHABILITY; // it is not expected to measure anything
    LrPlannedTest *lookup = &launch->planned;
    g_strfreev(lookup->args);
    lookup->args = build_lookup_arguments(run->plan->plan, lookup);
    lookup->name = "find-benchmark";
    lookup->kind = LR_KIND_PROGRAM;
    lookup->binary = "bash";
    lookup->binary_dir = lookup->command_args = lookup->filter = nullptr;
    lookup->ranks = lookup->nodes = 1;
    lookup->gpus = 0;
    lookup->criteria = nullptr;

    g_autoptr(GPtrArray) launches =
        g_ptr_array_new_with_free_func((GDestroyNotify)lr_stage_launch_free);
    g_ptr_array_add(launches, launch);
    LrStageRun without_baseline = *run;
    without_baseline.baseline = nullptr;
    lr_stage_launches_run(&without_baseline, launches, 0);
    return read_benchmark_path(launch->test);
}

static char *find_benchmark(const LrStageRun *run, const LrGpuNodeSet *set, guint test_index)
{
    const LrPlannedTest *test = run->stage_plan->tests->pdata[test_index];
    if (strchr(test->binary, '/'))
        return g_strdup(test->binary);
    char *path = nullptr;
    for (guint i = 0; !path && i < MIN(set->nodes->len, MAX_LOOKUP_NODES); i++)
        path = look_up_benchmark(run, test_index, set->nodes->pdata[i]);
    return path;
}

static void derived_test_free(gpointer data)
{
    LrPlannedTest *test = data;
    g_free(test->binary);
    g_strfreev(test->args);
    g_free(test);
}

// Null if the benchmark is missing.
static LrPlannedTest *derive_test(const LrStageRun *run, const LrGpuNodeSet *set, guint test_index)
{
    const LrPlannedTest *configured = run->stage_plan->tests->pdata[test_index];
    bool is_script = g_str_equal(configured->binary, LR_GPU_LINKS_BINARY);
    char *path = is_script ? g_strdup("/bin/bash") : find_benchmark(run, set, test_index);
    if (!path)
        return nullptr;
    LrPlannedTest *test = g_memdup2(configured, sizeof *test);
    test->binary = path;
    test->args = g_strdupv(is_script ? (GStrv)LR_STRV("-c", gpu_links_script, LR_GPU_LINKS_BINARY,
                                                      set->has_amd_gpus ? "amd" : "nvidia")
                                     : configured->args);
    test->nodes = 1;
    test->gpus = (int)set->gpu_count;
    test->ranks = is_script || set->spec.scope == LR_SCOPE_RAIL ? 1 : test->gpus;
    return test;
}

// Shallow copies of the stage's tests that own only `binary` and `args`; null if one is missing.
static GPtrArray *derive_tests(const LrStageRun *run, const LrGpuNodeSet *set)
{
    g_autoptr(GPtrArray) tests = g_ptr_array_new_with_free_func(derived_test_free);
    for (guint i = 0; i < run->stage_plan->tests->len; i++) {
        LrPlannedTest *test = derive_test(run, set, i);
        if (!test)
            return nullptr;
        g_ptr_array_add(tests, test);
    }
    return g_steal_pointer(&tests);
}

static guint select_gpu(const LrGpuNodeSet *set, guint rail_index)
{
    const LrInventoryPort *port = set->ports->pdata[rail_index];
    return port->gpu ? (guint)port->gpu->index : rail_index % set->gpu_count;
}

static GStrv build_rail_environment(const LrGpuNodeSet *set, guint rail_index)
{
    const LrInventoryPort *port = set->ports->pdata[rail_index];
    g_autofree char *nic = g_strdup_printf("NCCL_IB_HCA==%s:%d", port->device, port->number);
    g_autofree char *gpu =
        g_strdup_printf("%s=%u", set->has_amd_gpus ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES",
                        select_gpu(set, rail_index));
    // That is the order of nvidia-smi's indexes.
    return g_strdupv((GStrv)LR_STRV(nic, gpu, "CUDA_DEVICE_ORDER=PCI_BUS_ID"));
}

// Rails run concurrently unless they share a GPU. A Kubernetes pod holds all GPUs of its node.
static guint *assign_rail_batches(const LrStageRun *run, const LrGpuNodeSet *set)
{
    if (g_strcmp0(lr_runner_get_options(run->runner)->launcher, lr_launcher_kubernetes.name) == 0)
        return nullptr;
    guint *batches = g_new0(guint, set->ports->len);
    for (guint i = 0; i < set->ports->len; i++)
        for (guint earlier = 0; earlier < i; earlier++)
            if (select_gpu(set, earlier) == select_gpu(set, i))
                batches[i]++;
    return batches;
}

static void run_set(const LrStageRun *run, const LrGpuNodeSet *set, GPtrArray *passed)
{
    g_autoptr(GPtrArray) tests = derive_tests(run, set);
    if (!tests)
        return;
    g_autoptr(GPtrArray) environments = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    for (guint i = 0; i < set->ports->len; i++)
        g_ptr_array_add(environments, build_rail_environment(set, i));
    g_autofree guint *batches = assign_rail_batches(run, set);

    LrStagePlan plan = *run->stage_plan;
    plan.tests = tests;
    plan.rails = set->spec.rails;
    plan.rail_environments = environments;
    plan.rail_batches = batches;
    LrStageRun set_run = *run;
    set_run.stage_plan = &plan;
    set_run.spec = &set->spec;
    set_run.nodes = set->nodes;
    g_ptr_array_extend_and_steal(passed, lr_search_stage_type.run(&set_run));
}

static GPtrArray *run_stage(const LrStageRun *run)
{
    GPtrArray *passed = g_ptr_array_new();
    g_autoptr(GPtrArray) sets = lr_gpu_node_sets_build(
        lr_inventory_recorder_get_inventory(run->recorder), run->spec, run->nodes, passed);
    LR_FOREACH (LrGpuNodeSet, set, sets)
        run_set(run, set, passed);
    return passed;
}

static void describe_stage(const LrStageRun *run)
{
    printf("\nStage %s, on the nodes whose inventory lists GPUs\n", run->spec->name);
    LR_FOREACH (LrPlannedTest, test, run->stage_plan->tests) {
        g_autofree char *binary = lr_sanitize_text(test->binary);
        if (g_str_equal(test->binary, LR_GPU_LINKS_BINARY))
            printf("  nvbandwidth and dcgmi, or TransferBench or rvs, where installed\n");
        else
            printf("  %s with scope %s and one rank per %s\n", binary,
                   lr_stage_scope_to_string(run->spec->scope),
                   run->spec->scope == LR_SCOPE_RAIL ? "rail" : "GPU");
    }
}

const LrStageType lr_gpu_stage_type = {.run = run_stage, .describe = describe_stage};
