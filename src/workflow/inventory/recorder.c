#include "workflow/inventory/recorder.h"

#include "inventory/collector.h"
#include "inventory/evaluation.h"
#include "isolation/inventory/stage_coverage.h"
#include "model/criteria.h"
#include "rundir/inventory_directory.h"
#include "secrets/mask_file.h"

// After the tests a node may be down or taken by another job, which must not delay the report.
constexpr guint REREAD_QUEUE_TIMEOUT_SECONDS = 15;

struct LrInventoryRecorder {
    LrRunner *runner;
    LrExecutionContext *context;
    LrInventoryOptions options;
    guint max_jobs;
    json_t *stated_hardware; // or null
    GPtrArray *files;        // LrFile, which `inventory` borrows
    LrInventory *inventory;
    guint snapshot_count;
    guint recorded_stage_count; // of the stages still to end, those that have their snapshot
};

static json_t *build_stated_hardware(const LrRunnerOptions *run)
{
    g_autoptr(json_t) configured = lr_criteria_merge(nullptr, run->config->root);
    g_autoptr(json_t) criteria = lr_overrides_apply(run->overrides, LR_INVENTORY_STAGE, configured);
    return json_incref(json_object_get(criteria, "hardware"));
}

LrInventoryRecorder *lr_inventory_recorder_new(LrRunner *runner, const LrInventoryOptions *options,
                                               guint max_jobs)
{
    LrInventoryRecorder *recorder = g_new(LrInventoryRecorder, 1);
    *recorder = (LrInventoryRecorder){
        .runner = runner,
        .context = lr_runner_get_context(runner),
        .options = options ? *options : (LrInventoryOptions){},
        .max_jobs = max_jobs,
        .stated_hardware = build_stated_hardware(lr_runner_get_options(runner)),
        .files = g_ptr_array_new_with_free_func((GDestroyNotify)lr_file_free),
    };
    return recorder;
}

void lr_inventory_recorder_free(LrInventoryRecorder *recorder)
{
    recorder->context->inventory = nullptr;
    g_clear_pointer(&recorder->inventory, lr_inventory_free);
    json_decref(recorder->stated_hardware);
    g_ptr_array_unref(recorder->files);
    g_free(recorder);
}

// A scheduler hides the GPUs that a job does not request.
static guint get_requested_gpu_count(const LrInventoryRecorder *recorder)
{
    const LrRunResources *resources = recorder->context->resources;
    int count = (int)json_number_value(json_object_get(recorder->stated_hardware, "gpus_per_node"));
    LR_FOREACH (LrPlannedTest, test, resources->options->plan->tests)
        count = MAX(count, test->gpus);
    return resources->cluster_type->runs_in_pods ? count : 0;
}

static bool collect(const LrInventoryRecorder *recorder, const GPtrArray *nodes,
                    const GPtrArray *log_paths, GError **error)
{
    const LrRunResources *resources = recorder->context->resources;
    const LrRunnerOptions *run = resources->options;
    bool is_local = !run->hosts || !resources->cluster_launcher;
    g_autofree LrCollectorTarget *targets = g_new(LrCollectorTarget, nodes->len);
    LR_FOREACH (char, name, nodes)
        targets[name_index] = (LrCollectorTarget){
            .host = is_local ? nullptr : name,
            .sysroot =
                recorder->options.sysroots ? recorder->options.sysroots[name_index] : nullptr,
            .log_path = log_paths->pdata[name_index],
        };
    g_auto(GStrv) mpi_args = lr_run_resources_build_mpi_args(resources, nullptr);
    const LrCollectorOptions options = {
        .launcher = is_local ? resources->local_launcher : resources->cluster_launcher,
        .environment = (const char *const *)run->plan->environment,
        .mpi_args = (const char *const *)mpi_args,
        .gpus_per_node = get_requested_gpu_count(recorder),
        .tool_timeout_seconds =
            recorder->options.tool_timeout_seconds ?: LR_DEFAULT_TOOL_TIMEOUT_SECONDS,
        .queue_timeout_seconds = recorder->snapshot_count > 0 ? REREAD_QUEUE_TIMEOUT_SECONDS : 0,
        .max_jobs = is_local ? g_get_num_processors() : recorder->max_jobs,
        .secrets = recorder->context->secrets,
        .cancel = recorder->context->cancel,
    };
    return lr_collector_run(&options, targets, nodes->len, error);
}

static bool write_snapshot(LrInventoryRecorder *recorder, const char *stage, const GPtrArray *nodes,
                           GError **error)
{
    const char *directory = lr_runner_get_output_directory(recorder->runner);
    g_autofree char *path = lr_run_begin_snapshot(directory, error);
    if (!path || (recorder->snapshot_count == 0 &&
                  !lr_run_write_stated_hardware(directory, recorder->stated_hardware, error)))
        return false;
    g_autoptr(GPtrArray) log_paths = g_ptr_array_new_with_free_func(g_free);
    LR_FOREACH (char, name, nodes)
        g_ptr_array_add(log_paths, lr_snapshot_build_log_path(path, name));
    if (!collect(recorder, nodes, log_paths, error))
        return false;
    // A launcher's error message may repeat the environment.
    LR_FOREACH (char, log_path, log_paths)
        if (g_file_test(log_path, G_FILE_TEST_EXISTS) &&
            !lr_secrets_mask_file(recorder->context->secrets, log_path, error))
            return false;
    return lr_runner_is_stopped(recorder->runner) ||
           lr_run_commit_snapshot(directory, recorder->snapshot_count++, stage, error);
}

// A snapshot that cannot be written stops the run, as a journal entry does.
static void take_snapshot(LrInventoryRecorder *recorder, const char *stage, const GPtrArray *nodes)
{
    LrExecutionContext *context = recorder->context;
    if (!lr_runner_is_stopped(recorder->runner) &&
        !write_snapshot(recorder, stage, nodes, &context->write_error))
        g_cancellable_cancel(context->cancel);
}

static GPtrArray *list_snapshot_nodes(const LrInventory *inventory, const LrStageSpec *stage,
                                      const GPtrArray *nodes)
{
    GPtrArray *selected = g_ptr_array_new();
    LR_FOREACH (char, name, nodes)
        if (lr_stage_needs_snapshot(stage, lr_inventory_find_node(inventory, name)))
            g_ptr_array_add(selected, name);
    return selected;
}

// The nodes may have been repaired or rebooted while the run was interrupted.
static void take_resume_snapshot(LrInventoryRecorder *recorder, const GPtrArray *nodes,
                                 const LrStageSpec *const *stages, guint stage_count)
{
    guint expected_count = 0;
    for (guint i = 0; i < stage_count; i++) {
        g_autoptr(GPtrArray) selected = list_snapshot_nodes(recorder->inventory, stages[i], nodes);
        if (selected->len)
            expected_count++;
    }
    g_autoptr(GPtrArray) selected =
        list_snapshot_nodes(recorder->inventory, &(LrStageSpec){}, nodes);
    if (recorder->recorded_stage_count < expected_count)
        take_snapshot(recorder, nullptr, selected);
}

// Null if there is no snapshot. An inventory that cannot be read stops the run.
static LrInventory *read_inventory(const LrInventoryRecorder *recorder)
{
    LrExecutionContext *context = recorder->context;
    LrInventory *inventory = nullptr;
    if (!context->write_error &&
        !lr_run_read_inventory(lr_runner_get_output_directory(recorder->runner), recorder->files,
                               &inventory, &context->write_error))
        g_cancellable_cancel(context->cancel);
    return inventory;
}

const LrInventory *lr_inventory_recorder_start(LrInventoryRecorder *recorder,
                                               const GPtrArray *nodes,
                                               const LrStageSpec *const *stages, guint stage_count)
{
    LrInventory *inventory = read_inventory(recorder);
    bool is_resumed = inventory != nullptr;
    if (!is_resumed) {
        take_snapshot(recorder, nullptr, nodes);
        // Nothing would use it.
        if (stage_count == 0 || !(inventory = read_inventory(recorder)))
            return nullptr;
    }
    recorder->snapshot_count = inventory->snapshots->len;
    LR_FOREACH (LrSnapshot, snapshot, inventory->snapshots)
        if (snapshot->stage)
            recorder->recorded_stage_count++;
    g_ptr_array_set_size(inventory->snapshots, 1);
    lr_inventory_evaluate(inventory);
    recorder->context->inventory = recorder->inventory = inventory;
    if (is_resumed)
        take_resume_snapshot(recorder, nodes, stages, stage_count);
    return inventory;
}

const LrInventory *lr_inventory_recorder_get_inventory(const LrInventoryRecorder *recorder)
{
    return recorder->inventory;
}

void lr_inventory_recorder_end_stage(LrInventoryRecorder *recorder, const LrStageSpec *stage,
                                     const GPtrArray *nodes)
{
    g_autoptr(GPtrArray) selected = list_snapshot_nodes(recorder->inventory, stage, nodes);
    if (!selected->len)
        return;
    if (recorder->recorded_stage_count)
        recorder->recorded_stage_count--;
    else
        take_snapshot(recorder, stage->name, selected);
}
