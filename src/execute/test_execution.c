#include "execute/test_execution.h"

#include "evaluate/evaluate.h"
#include "execute/executable.h"
#include "execute/job_result.h"
#include "input/run_loader.h"
#include "model/findings/execution.h"
#include "model/inventory/targets.h"
#include "rundir/run_directory.h"
#include "secrets/mask_file.h"
#include "slurm/allocation.h"
#include "util/argv.h"
#include "util/json.h"

#include <glib/gstdio.h>

// Skip fdatasync() for tests shorter than this: a rerun after a crash costs less than the sync.
constexpr double MIN_SYNC_SECONDS = 1.0;
constexpr int MAX_PORT_CONFLICTS = 5;

typedef struct {
    LrCommandPlan *plan;
    LrTest *record; // what the journal entry is encoded from
    guint command_index;
    char *stem;
    char *artifacts_path;  // absolute; null once it is known to be empty
    char *log_path;        // absolute; of the current command, and null before the first
    GPtrArray *other_logs; // relative
    guint launch_number;
    guint port_conflict_count;
} Attempt;

typedef struct {
    LrExecutionContext *context;
    LrTestRequest request; // owns its strings
    LrTestDoneFunc done;
    gpointer data;
    LrTest *first_attempt; // evaluated; set during a rerun only
    Attempt attempt;
} Execution;

static void start_attempt(Execution *execution);
static void start_command(Execution *execution);

static const char *get_relative_path(const Execution *execution, const char *path)
{
    return lr_attempt_files_get_relative_path(&execution->context->files, path);
}

char *lr_test_execution_format_title(const LrExecutionContext *context,
                                     const LrPlannedTest *planned)
{
    g_autofree char *title = lr_test_format_title(&(LrTest){
        .name = planned->name, .parameters = planned->parameters, .repeat = planned->repeat});
    return lr_secrets_mask(context->secrets, title);
}

static void attempt_init(Attempt *attempt, const LrExecutionContext *context,
                         const LrTestRequest *request, bool is_rerun)
{
    const LrAttemptFiles *files = &context->files;
    g_autofree char *title = lr_test_execution_format_title(context, request->test);
    attempt->stem =
        lr_attempt_files_choose_stem(files, request->position, title, request->test->setup_venv);
    attempt->artifacts_path = lr_attempt_files_build_artifacts_path(files, attempt->stem);
    attempt->other_logs = lr_argv_new();
    attempt->plan = lr_command_plan_new(&(LrCommandPlanOptions){
        .resources = context->resources,
        .images = context->images,
        .request = request,
        .output_directory = files->output_directory,
        .artifacts_directory = attempt->artifacts_path,
        .is_rerun = is_rerun,
    });
    lr_secrets_add(context->secrets, (const char *const *)attempt->plan->environment);
}

static void attempt_clear(Attempt *attempt)
{
    g_clear_pointer(&attempt->plan, lr_command_plan_free);
    g_clear_pointer(&attempt->record, lr_test_free);
    g_clear_pointer(&attempt->other_logs, g_ptr_array_unref);
    g_free(attempt->stem);
    g_free(attempt->artifacts_path);
    g_free(attempt->log_path);
    *attempt = (Attempt){};
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Attempt, attempt_clear)

static bool is_setup_command(const Attempt *attempt)
{
    return attempt->command_index + 1 < attempt->plan->commands->len;
}

static void finish_execution(Execution *execution, LrTest *test)
{
    execution->done(test, execution->data);
    attempt_clear(&execution->attempt);
    g_clear_pointer(&execution->first_attempt, lr_test_free);
    g_free((char *)execution->request.key);
    g_free((char *)execution->request.skip_reason);
    g_strfreev((GStrv)execution->request.hosts);
    g_strfreev((GStrv)execution->request.environment);
    g_free(execution);
}

// A run stops when it cannot write its directory. Takes ownership of `error`.
static void stop_run(Execution *execution, GError *error)
{
    LrExecutionContext *context = execution->context;
    if (context->write_error)
        g_error_free(error);
    else
        context->write_error = error;
    g_cancellable_cancel(context->cancel);
    finish_execution(execution, nullptr);
}

static LrTest *load_and_evaluate(const Execution *execution, const LrJournalEntry *entry)
{
    LrTest *test = lr_run_load_test(entry, execution->context->files.output_directory);
    if (execution->context->inventory)
        lr_inventory_derive_test_hardware(execution->context->inventory, test);
    lr_evaluate_test(test);
    return test;
}

bool lr_test_execution_should_rerun(const LrExecutionContext *context, const LrPlannedTest *planned,
                                    const LrTest *test)
{
    return context->resources->options->rerun_failed && lr_test_result_is_failure(test->result) &&
           test->log && planned->rerun_environment && *planned->rerun_environment;
}

// Takes ownership of `test`.
static void rerun_or_finish(Execution *execution, LrTest *test, bool was_rerun)
{
    if (!was_rerun &&
        lr_test_execution_should_rerun(execution->context, execution->request.test, test)) {
        execution->first_attempt = test;
        start_attempt(execution);
    } else {
        finish_execution(execution, test);
    }
}

// A rerun that passes is flaky. It stays failed after a data mismatch, or if it was skipped.
static void merge_first_attempt(Execution *execution)
{
    LrTest *record = execution->attempt.record;
    bool stays_failed = record->result == LR_RESULT_SKIPPED;
    LR_FOREACH (LrFinding, finding, execution->first_attempt->findings) {
        if (finding->severity != LR_SEVERITY_FAILURE)
            continue;
        if (finding->category == LR_CATEGORY_DATA_MISMATCH)
            stays_failed = true;
        LrFinding *copy = lr_findings_add(
            record->findings, LR_FINDING(first_attempt_failed),
            LR_VALUES(LR_TEXT("reason", finding->text), LR_TEXT("first_code", finding->code)));
        copy->category = finding->category;
    }
    if (!lr_test_result_is_failure(record->result))
        record->result = stays_failed ? LR_RESULT_FAILED : LR_RESULT_FLAKY;
    lr_argv_add(execution->attempt.other_logs, "%s", execution->first_attempt->source);
}

static LrLaunchRecord build_launch_record(const Execution *execution, const LrJobOutcome *outcome)
{
    static const char *const kind_names[] = {
        [LR_KIND_PROGRAM] = "program", [LR_KIND_GTEST] = "gtest", [LR_KIND_PYTEST] = "pytest"};
    const LrPlannedTest *planned = execution->request.test;
    const LrRankLayout *layout = &execution->attempt.plan->layout;
    const char *const *hosts = execution->request.hosts;
    bool spans_gpu_nodes =
        hosts && layout->node_count > 1 && lr_planned_test_requires_gpus(planned);
    bool has_exited = outcome->termination == LR_JOB_EXITED;
    return (LrLaunchRecord){
        .kind = lr_intern_string(kind_names[planned->kind]),
        .binary = planned->kind != LR_KIND_PYTEST ? lr_intern_string(planned->binary) : nullptr,
        .node_count = layout->node_count,
        .rank_count = layout->rank_count,
        .gpus_per_node = layout->gpus_per_node,
        .nvlink_domain_count = spans_gpu_nodes ? lr_run_resources_count_nvlink_domains(
                                                     execution->context->resources, hosts)
                                               : 0,
        .has_exit_status = has_exited,
        .exit_status = has_exited ? outcome->status : 0,
        .signal = outcome->termination == LR_JOB_SIGNALLED ? outcome->status : 0,
    };
}

// `outcome` is null for a test that was not launched.
static LrJournalEntry *build_entry(const Execution *execution, const LrJobOutcome *outcome,
                                   GError **error)
{
    const Attempt *attempt = &execution->attempt;
    const LrPlannedTest *planned = execution->request.test;
    if (outcome)
        attempt->record->launch = build_launch_record(execution, outcome);
    g_autofree char *benchmark = lr_executable_classify(planned) != LR_PROGRAM_OTHER
                                     ? g_path_get_basename(planned->binary)
                                     : nullptr;
    attempt->record->benchmark = lr_intern_string(benchmark);
    g_autofree char *now = lr_format_current_time();
    const LrJournalEntry entry = {
        .key = (char *)execution->request.key,
        .position = execution->request.position,
        .ended = now,
        .test = attempt->record,
        .log = (char *)get_relative_path(execution, attempt->log_path),
        .artifacts = (char *)get_relative_path(execution, attempt->artifacts_path),
        .other_logs = (GStrv)lr_argv_get_strv(attempt->other_logs),
        .aliases = outcome ? (GStrv)outcome->aliases : nullptr,
        .is_rerun = execution->first_attempt != nullptr,
    };
    return lr_journal_entry_copy_masked(&entry, execution->context->secrets, error);
}

static bool write_entry(LrRunWriter *writer, LrJournalEntry *entry, const LrTest *test,
                        GError **error)
{
    entry->test->launch.had_table = test->tables->len > 0;
    // A failure on a full disk is not the test's.
    if (lr_test_result_is_failure(test->result) && !lr_run_writer_check_free_space(writer, error))
        return false;
    return lr_run_writer_add_entry(writer, entry, test->seconds >= MIN_SYNC_SECONDS, error);
}

static void finish_attempt(Execution *execution, const LrJobOutcome *outcome)
{
    bool is_rerun = execution->first_attempt != nullptr;
    if (is_rerun)
        merge_first_attempt(execution);
    GError *error = nullptr;
    g_autoptr(LrJournalEntry) entry = build_entry(execution, outcome, &error);
    g_autoptr(LrTest) test = entry ? load_and_evaluate(execution, entry) : nullptr;
    if (test && write_entry(execution->context->writer, entry, test, &error))
        rerun_or_finish(execution, g_steal_pointer(&test), is_rerun);
    else
        stop_run(execution, error);
}

static bool mask_file_if_present(const LrSecrets *secrets, const char *path, GError **error)
{
    GStatBuf status;
    return !path || g_stat(path, &status) != 0 || status.st_size == 0 ||
           lr_secrets_mask_file(secrets, path, error);
}

static bool mask_attempt_files(const Execution *execution, GError **error)
{
    const LrExecutionContext *context = execution->context;
    const Attempt *attempt = &execution->attempt;
    return mask_file_if_present(context->secrets, attempt->plan->report_path, error) &&
           (!attempt->artifacts_path ||
            lr_run_directory_mask_artifacts(context->files.output_directory,
                                            get_relative_path(execution, attempt->artifacts_path),
                                            context->secrets, error));
}

static void record_outcome(Execution *execution, const LrJobOutcome *outcome)
{
    LrExecutionContext *context = execution->context;
    Attempt *attempt = &execution->attempt;
    LrTest *record = attempt->record;
    record->seconds = outcome->seconds;
    if (execution->request.stage.scope == LR_SCOPE_NONE &&
        context->launch_count != attempt->launch_number)
        record->shared_fabric = true;
    if (is_setup_command(attempt))
        lr_test_add_finding(record, LR_FINDING(python_setup_failed),
                            LR_VALUES(LR_TEXT("reason", outcome->reason)));
    else
        lr_job_result_apply(record, attempt->plan, outcome, attempt->log_path);
    if (context->resources->options->defaults.is_debug_build &&
        lr_executable_classify(execution->request.test) == LR_PROGRAM_GPU_BENCHMARK)
        lr_test_add_finding(record, LR_FINDING(debug_build), nullptr);
    if (outcome->termination == LR_JOB_NOT_STARTED &&
        !g_file_test(attempt->log_path, G_FILE_TEST_EXISTS))
        g_clear_pointer(&attempt->log_path, g_free);
    lr_attempt_files_release_artifacts(&context->files, &attempt->artifacts_path,
                                       attempt->plan->layout.is_local);
}

// The end of an allocation fails its running tests, and would fail all later ones.
static void stop_if_allocation_ended(LrExecutionContext *context)
{
    const LrRunResources *resources = context->resources;
    const char *job_id = resources->settings.slurm_job_id;
    if (!job_id || resources->cluster_type->runs_in_pods || context->is_allocation_state_unknown ||
        g_cancellable_is_cancelled(context->cancel))
        return;
    LrSlurmJobStatus status = lr_slurm_check_allocation(job_id, &context->allocation_error);
    context->is_allocation_state_unknown = status == LR_SLURM_JOB_UNKNOWN;
    if (status == LR_SLURM_JOB_ENDED)
        g_cancellable_cancel(context->cancel);
}

static void on_job_done(const LrJobOutcome *outcome, gpointer data)
{
    Execution *execution = data;
    LrExecutionContext *context = execution->context;
    Attempt *attempt = &execution->attempt;
    context->running_count--;
    if (outcome->is_port_in_use && ++attempt->port_conflict_count < MAX_PORT_CONFLICTS) {
        start_command(execution);
        return;
    }
    bool succeeded = lr_job_outcome_is_success(outcome);
    bool has_next_command = succeeded && is_setup_command(attempt);
    // Before masking, which may break the syntax of a gtest or pytest report.
    if (!has_next_command)
        record_outcome(execution, outcome);
    if (!succeeded && attempt->plan->layout.uses_launcher)
        stop_if_allocation_ended(context);

    GError *error = nullptr;
    if (outcome->log_lost)
        lr_fail(&error, "%s", outcome->reason);
    if (!mask_attempt_files(execution, error ? nullptr : &error) || error) {
        stop_run(execution, error);
    } else if (g_cancellable_is_cancelled(context->cancel) && (!succeeded || has_next_command)) {
        // The signal that stops the run may have reached the test too, so nothing is recorded.
        finish_execution(execution, nullptr);
    } else if (has_next_command) {
        lr_argv_add(attempt->other_logs, "%s", get_relative_path(execution, attempt->log_path));
        attempt->command_index++;
        start_command(execution);
    } else {
        finish_attempt(execution, outcome);
    }
}

static void start_command(Execution *execution)
{
    LrExecutionContext *context = execution->context;
    Attempt *attempt = &execution->attempt;
    bool is_setup = is_setup_command(attempt);
    if (!is_setup && attempt->plan->setup_key)
        g_hash_table_add(context->completed_setups, g_strdup(attempt->plan->setup_key));
    g_free(attempt->log_path);
    attempt->log_path = lr_attempt_files_build_log_path(&context->files, attempt->stem,
                                                        is_setup ? attempt->command_index + 1 : 0);

    LrJob job = lr_command_plan_build_job(attempt->plan, attempt->command_index,
                                          lr_run_resources_allocate_port(context->resources));
    job.log_path = attempt->log_path;
    LrLauncher *launcher = lr_command_plan_get_launcher(attempt->plan);
    g_free(attempt->record->command);
    attempt->record->command = launcher->type->describe(launcher, &job);
    if (execution->request.stage.scope == LR_SCOPE_NONE && context->running_count > 0)
        attempt->record->shared_fabric = true;
    context->running_count++;
    attempt->launch_number = ++context->launch_count;
    launcher->type->start(launcher, &job, context->cancel, on_job_done, execution);
}

// Omits the variables that contain the run directory's path, which would differ for every test.
static GStrv build_recorded_environment(const LrCommandPlan *plan)
{
    GStrv environment = g_environ_unsetenv(g_strdupv(plan->environment), "LINERATE_ARTIFACTS");
    return plan->report_path ? g_environ_unsetenv(environment, "GTEST_OUTPUT") : environment;
}

static LrTest *create_record(const Execution *execution)
{
    const LrTestRequest *request = &execution->request;
    const LrPlannedTest *planned = request->test;
    LrTest *record = lr_test_new(planned->suite, planned->name);
    record->description = g_strdup(planned->description);
    record->parameters = g_strdupv(planned->parameters);
    record->repeat = planned->repeat;
    record->hosts = g_strdupv((GStrv)request->hosts);
    record->shared_fabric = request->shared_fabric;
    record->stage = request->stage;
    record->environment = build_recorded_environment(execution->attempt.plan);
    record->criteria = lr_overrides_apply(execution->context->resources->options->overrides,
                                          planned->name, planned->criteria);
    return record;
}

static void record_blocker(Execution *execution)
{
    Attempt *attempt = &execution->attempt;
    const LrFinding *blocker = attempt->plan->blocker;
    g_clear_pointer(&attempt->artifacts_path, g_free);
    attempt->record->result =
        blocker->severity == LR_SEVERITY_FAILURE ? LR_RESULT_FAILED : LR_RESULT_SKIPPED;
    g_ptr_array_add(attempt->record->findings, lr_finding_copy(blocker));
    finish_attempt(execution, nullptr);
}

static void start_attempt(Execution *execution)
{
    LrExecutionContext *context = execution->context;
    Attempt *attempt = &execution->attempt;
    if (g_cancellable_is_cancelled(context->cancel)) {
        finish_execution(execution, nullptr);
        return;
    }
    attempt_clear(attempt);
    attempt_init(attempt, context, &execution->request, execution->first_attempt != nullptr);
    attempt->record = create_record(execution);

    const LrCommandPlan *plan = attempt->plan;
    GError *error = nullptr;
    if (plan->blocker) {
        record_blocker(execution);
    } else if (lr_attempt_files_create_artifacts(&context->files, attempt->artifacts_path,
                                                 &error)) {
        if (plan->setup_key && g_hash_table_contains(context->completed_setups, plan->setup_key))
            attempt->command_index = plan->commands->len - 1;
        start_command(execution);
    } else {
        stop_run(execution, error);
    }
}

static gboolean replay_or_start(gpointer data)
{
    Execution *execution = data;
    const LrJournalEntry *entry =
        lr_run_writer_find_entry(execution->context->writer, execution->request.key);
    if (entry)
        rerun_or_finish(execution, load_and_evaluate(execution, entry), entry->is_rerun);
    else
        start_attempt(execution);
    return G_SOURCE_REMOVE;
}

void lr_test_execution_start(LrExecutionContext *context, const LrTestRequest *request,
                             LrTestDoneFunc done, gpointer data)
{
    g_assert(request->position > 0);
    Execution *execution = g_new(Execution, 1);
    *execution = (Execution){.context = context, .request = *request, .done = done, .data = data};
    execution->request.key = g_strdup(request->key);
    execution->request.skip_reason = g_strdup(request->skip_reason);
    execution->request.hosts = (const char *const *)g_strdupv((GStrv)request->hosts);
    execution->request.environment = (const char *const *)g_strdupv((GStrv)request->environment);
    g_idle_add_full(G_PRIORITY_DEFAULT, replay_or_start, execution, nullptr);
}

char *lr_test_execution_describe(const LrExecutionContext *context, const LrTestRequest *request)
{
    g_auto(Attempt) attempt = {};
    attempt_init(&attempt, context, request, false);
    g_autofree char *text =
        lr_command_plan_describe(attempt.plan, context->resources->next_bootstrap_port);
    return lr_secrets_mask(context->secrets, text);
}
