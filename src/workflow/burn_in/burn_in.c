#include "workflow/burn_in/burn_in.h"

#include "isolation/burn_in.h"
#include "rundir/burn_in_record.h"
#include "rundir/run_reader.h"
#include "util/format.h"
#include "util/log.h"
#include "workflow/stage_runner.h"

typedef struct {
    const LrStageRun *first;
    LrPipeline *pipeline;
    const char *directory;
    LrBurnInRecord *record;
    gint64 start_time; // of the current iteration
    bool can_continue;
} BurnIn;

// The plan of the first iteration, without the dropped nodes and without a duration.
static LrValidationSpec *build_iteration_spec(const BurnIn *burn_in)
{
    g_autoptr(json_t) record = lr_validation_spec_to_json(burn_in->first->validation);
    LrValidationSpec *spec = lr_validation_spec_from_json(record);
    spec->duration_seconds = 0;
    g_ptr_array_set_size(spec->excluded_nodes, 0);
    LR_FOREACH (char, node, burn_in->record->dropped_nodes)
        g_ptr_array_remove(spec->nodes, node);
    return spec;
}

// A pair stage could decide nothing about a single node.
static bool has_enough_nodes(const BurnIn *burn_in)
{
    guint node_count = burn_in->first->validation->nodes->len;
    return node_count >= burn_in->record->dropped_nodes->len + MIN(node_count, 2);
}

static bool record_iteration(BurnIn *burn_in, const char *directory, GError **error)
{
    LrBurnInRecord *record = burn_in->record;
    g_autoptr(LrReport) report =
        lr_pipeline_evaluate_iteration(burn_in->pipeline, directory, error);
    if (!report)
        return false;
    gint64 now = g_get_monotonic_time();
    record->elapsed_seconds += (double)(now - burn_in->start_time) / G_USEC_PER_SEC;
    burn_in->start_time = now;
    g_array_append_vals(record->has_passed, &(bool){lr_report_has_passed(report)}, 1);
    lr_burn_in_add_points(record->timeline, report,
                          (LrTimelinePoint){.iteration = record->has_passed->len,
                                            .elapsed_seconds = record->elapsed_seconds});
    guint passed_count = 0;
    LR_FOREACH (LrNode, node, report->fleet->nodes) {
        if (node->verdict == LR_NODE_PASSED)
            passed_count++;
        if (node->verdict == LR_NODE_FAILED)
            g_ptr_array_add(record->dropped_nodes, (gpointer)node->name);
    }
    burn_in->can_continue = passed_count > 0;
    lr_log_message("Iteration %u: %u of %u nodes passed; %s of %s elapsed", record->has_passed->len,
                   passed_count, report->fleet->nodes->len,
                   lr_format_duration(record->elapsed_seconds).text,
                   lr_format_duration(burn_in->first->validation->duration_seconds).text);
    return lr_burn_in_record_save(record, burn_in->directory, error);
}

// The first runner reports why the run stopped, since its directory is the one to resume.
static void propagate_stop(LrRunner *from, LrRunner *to)
{
    const LrExecutionContext *source = lr_runner_get_context(from);
    LrExecutionContext *target = lr_runner_get_context(to);
    const GError *cause = source->write_error ?: source->allocation_error;
    if (cause && !target->allocation_error)
        target->allocation_error = g_error_copy(cause);
    g_cancellable_cancel(target->cancel);
}

static bool run_iteration(BurnIn *burn_in, GError **error)
{
    g_autofree char *relative = lr_burn_in_format_directory(burn_in->record->has_passed->len + 1);
    g_autofree char *directory = g_build_filename(burn_in->directory, relative, nullptr);
    g_autoptr(LrValidationSpec) spec = build_iteration_spec(burn_in);
    g_autoptr(json_t) spec_record = lr_validation_spec_to_json(spec);
    LrRunnerOptions options = *lr_runner_get_options(burn_in->first->runner);
    LrRunOptions flags = *options.options;
    flags.resume = lr_run_directory_exists(directory) ? directory : nullptr;
    options.options = &flags;
    options.output = directory;
    options.validation = spec_record;
    g_autoptr(LrRunner) runner = lr_runner_new(&options, error);
    if (!runner)
        return false;

    LrStageRun run = *burn_in->first;
    g_autoptr(LrInventoryRecorder) recorder =
        lr_inventory_recorder_new(runner, nullptr, run.max_jobs);
    run.runner = runner;
    run.validation = spec;
    run.recorder = recorder;
    lr_stages_run(run);
    if (!lr_runner_is_stopped(runner))
        return lr_runner_finish(runner, error) && record_iteration(burn_in, directory, error);
    propagate_stop(runner, burn_in->first->runner);
    lr_runner_finish(runner, nullptr);
    return true;
}

bool lr_burn_in_run(LrStageRun first, LrPipeline *pipeline, GError **error)
{
    const char *directory = lr_runner_get_output_directory(first.runner);
    g_autoptr(LrBurnInRecord) record = lr_burn_in_record_load(directory, error);
    if (!record)
        return false;
    BurnIn burn_in = {&first, pipeline, directory, record, g_get_monotonic_time(), true};
    if (record->has_passed->len == 0) {
        lr_stages_run(first);
        if (!lr_runner_is_stopped(first.runner) && !record_iteration(&burn_in, directory, error))
            return false;
    }
    while (record->elapsed_seconds < first.validation->duration_seconds && burn_in.can_continue &&
           has_enough_nodes(&burn_in) && !lr_runner_is_stopped(first.runner))
        if (!run_iteration(&burn_in, error))
            return false;
    return true;
}
