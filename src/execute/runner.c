#include "execute/runner.h"

#include "execute/executable.h"
#include "execute/test_execution.h"
#include "rundir/journal.h"
#include "util/argv.h"
#include "util/hostlist.h"
#include "util/json.h"
#include "util/signals.h"

#include <errno.h>
#include <glib/gstdio.h>

struct LrRunner {
    LrRunnerOptions options;
    LrExecutionContext context;
    char *output_directory;     // as the user named it
    LrJournal *dry_run_journal; // of the run that --dry-run would resume; or null
    guint started_count;
    LrSignalWatch *signal_watch;
};

static bool check_plan_errors(const LrPlan *plan, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) messages = g_string_new(nullptr);
    LR_FOREACH (LrPlannedTest, test, plan->tests)
        if (test->error_message && g_hash_table_add(seen, test->error_message))
            g_string_append_printf(messages, "%s\n", test->error_message);
    return messages->len == 0 || lr_fail(error, "%s", messages->str);
}

// With `create`, mkdir() reserves the name against a run that starts in the same second.
static char *choose_default_directory(const LrRunnerOptions *options, bool create)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *timestamp = g_date_time_format(now, "%Y%m%d-%H%M%S");
    GString *name = g_string_new("linerate-");
    g_string_append_printf(name, "%s-%s", options->command, timestamp);
    if (options->suffix && *options->suffix)
        g_string_append_printf(name, "-%s", options->suffix);
    g_strdelimit(name->str, "/", '_');
    gsize length = name->len;
    for (guint n = 2; create && g_mkdir(name->str, 0777) != 0 && errno == EEXIST; n++)
        g_string_append_printf(g_string_truncate(name, length), "-%u", n);
    return g_string_free(name, false);
}

static json_t *encode_masked(const LrRunner *runner, const char *text)
{
    g_autofree char *masked = lr_secrets_mask(runner->context.secrets, text);
    return masked ? lr_json_from_string(masked) : nullptr;
}

static void append_flag(GString *line, const char *name, json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        append_flag(line, name, json_array_get(value, i));
    if (!json_is_array(value))
        g_string_append_printf(line, " --%s", name);
    const char *text = json_string_value(value);
    if (text) {
        g_autofree char *quoted = lr_shell_quote(text);
        g_string_append_printf(line, " %s", quoted);
    } else if (json_is_integer(value)) {
        g_string_append_printf(line, " %lld", json_integer_value(value));
    }
}

static json_t *build_metadata(const LrRunner *runner, json_t *flags)
{
    const LrRunnerOptions *options = &runner->options;
    const LrRunResources *resources = runner->context.resources;
    g_autoptr(GString) line = g_string_new("linerate ");
    g_string_append(line, options->command);
    const char *name;
    json_t *value;
    json_object_foreach (flags, name, value)
        append_flag(line, name, value);
    g_autofree char *now = lr_format_current_time();
    g_autofree char *hosts = options->hosts ? lr_hostlist_compress(options->hosts) : nullptr;
    const LrLauncher *launcher = resources->cluster_launcher ?: resources->local_launcher;
    return json_pack("{s:s, s:s, s:o, s:s, s:s*, s:s}", "Command", line->str, "Started", now,
                     "Started on", encode_masked(runner, g_get_host_name()), "Launcher",
                     launcher->type->name, "Hosts", hosts, "linerate", LR_VERSION);
}

static json_t *build_header(const LrRunner *runner)
{
    const LrRunnerOptions *options = &runner->options;
    g_autofree char *directory = g_get_current_dir();
    g_autoptr(json_t) flags =
        lr_secrets_mask_json(runner->context.secrets, options->options->flags);
    json_t *planned = options->validation ? nullptr : json_integer(options->plan->tests->len);
    return json_pack("{s:s, s:o*, s:o*, s:o, s:o, s:o*, s:O*, s:o*, s:O*}", "command",
                     options->command, "title", encode_masked(runner, options->plan->name),
                     "description", encode_masked(runner, options->plan->description), "facts",
                     build_metadata(runner, flags), "directory", encode_masked(runner, directory),
                     "build_dir", encode_masked(runner, options->defaults.build_directory), "flags",
                     flags, "planned", planned, "validation", options->validation);
}

static bool open_run_directory(LrRunner *runner, GError **error)
{
    const LrRunnerOptions *options = &runner->options;
    const LrRunOptions *flags = options->options;
    LrExecutionContext *context = &runner->context;
    const char *requested = flags->resume ?: options->output;
    if (requested && !*requested)
        return lr_fail(error, "--output is empty");
    const char *directory = runner->output_directory =
        requested ? g_strdup(requested) : choose_default_directory(options, !flags->dry_run);
    if (flags->dry_run) {
        context->files.output_directory = g_canonicalize_filename(directory, nullptr);
        return !flags->resume || (runner->dry_run_journal = lr_journal_load(directory, error));
    }
    g_autoptr(json_t) header = build_header(runner);
    const LrRunMetadata metadata = {header, options->config->root, options->config->path,
                                    flags->config != nullptr, context->secrets};
    context->writer = flags->resume ? lr_run_writer_resume(directory, &metadata, error)
                                    : lr_run_writer_create(directory, &metadata, error);
    if (!context->writer)
        return false;
    // realpath(), because ".." after a symbolic link cannot be resolved lexically.
    context->files.output_directory = realpath(directory, nullptr);
    return context->files.output_directory || lr_fail_errno(error, "cannot find %s", directory);
}

// A matrix or a variable may put a value where the config alone does not show it to be secret.
static void add_plan_secrets(LrSecrets *secrets, const LrPlan *plan)
{
    LR_FOREACH (LrPlannedTest, test, plan->tests) {
        lr_secrets_add(secrets, (const char *const *)test->environment);
        lr_secrets_add(secrets, (const char *const *)test->args);
        lr_secrets_add_command(secrets, test->binary, (const char *const *)test->args,
                               test->command_args);
    }
}

LrRunner *lr_runner_new(const LrRunnerOptions *options, GError **error)
{
    g_assert(options->secrets);
    g_autoptr(LrRunner) runner = g_new0(LrRunner, 1);
    runner->options = *options;
    LrExecutionContext *context = &runner->context;
    context->cancel = options->cancel ? g_object_ref(options->cancel) : g_cancellable_new();
    context->completed_setups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    context->secrets = options->secrets;
    add_plan_secrets(context->secrets, options->plan);
    if (!options->options->dry_run) {
        if (!check_plan_errors(options->plan, error))
            return nullptr;
        runner->signal_watch = lr_signal_watch_new(context->cancel);
    }
    context->resources = lr_run_resources_new(&runner->options, context->cancel, error);
    if (!context->resources)
        return nullptr;
    context->images = lr_image_cache_new(context->resources);
    g_auto(GStrv) mpi_args = lr_run_resources_build_mpi_args(context->resources, nullptr);
    lr_secrets_add(context->secrets, (const char *const *)mpi_args);
    return open_run_directory(runner, error) ? g_steal_pointer(&runner) : nullptr;
}

void lr_runner_free(LrRunner *runner)
{
    LrExecutionContext *context = &runner->context;
    g_clear_pointer(&context->images, lr_image_cache_free);
    g_clear_pointer(&context->resources, lr_run_resources_free);
    g_clear_pointer(&context->writer, lr_run_writer_free);
    g_clear_pointer(&runner->signal_watch, lr_signal_watch_free);
    g_clear_pointer(&runner->dry_run_journal, lr_journal_free);
    g_hash_table_unref(context->completed_setups);
    g_object_unref(context->cancel);
    g_clear_error(&context->write_error);
    g_clear_error(&context->allocation_error);
    lr_attempt_files_clear(&context->files);
    g_free(runner->output_directory);
    g_free(runner);
}

const LrRunnerOptions *lr_runner_get_options(const LrRunner *runner)
{
    return &runner->options;
}

char *lr_runner_format_title(const LrRunner *runner, const LrPlannedTest *test)
{
    g_autofree char *title = lr_test_execution_format_title(&runner->context, test);
    return g_strconcat(test->suite, " / ", title, nullptr);
}

bool lr_runner_should_rerun(const LrRunner *runner, const LrPlannedTest *planned,
                            const LrTest *test)
{
    return lr_test_execution_should_rerun(&runner->context, planned, test);
}

LrExecutionContext *lr_runner_get_context(LrRunner *runner)
{
    return &runner->context;
}

const char *lr_runner_get_output_directory(const LrRunner *runner)
{
    return runner->output_directory;
}

guint lr_runner_get_gpus_per_node(const LrRunner *runner)
{
    const LrCapacity *capacity = &runner->context.resources->capacity;
    return capacity->host_gpu_count ?: capacity->local_gpu_count;
}

LrTestRequirements lr_runner_get_requirements(const LrRunner *runner, const LrPlannedTest *test)
{
    const LrCapacity *capacity = &runner->context.resources->capacity;
    LrRankLayout layout = lr_rank_layout_compute(capacity, test, nullptr);
    if (layout.shortage.kind != LR_SHORTAGE_NONE)
        return (LrTestRequirements){};
    return (LrTestRequirements){
        .host_count = layout.is_local || capacity->is_scheduled ? 0 : layout.node_count,
        .is_local = layout.is_local,
        .is_lightweight = layout.rank_count == 1 && layout.gpus_per_node == 0 &&
                          test->kind != LR_KIND_PYTEST &&
                          lr_executable_classify(test) == LR_PROGRAM_OTHER,
    };
}

bool lr_runner_has_entry(const LrRunner *runner, const char *key)
{
    if (runner->dry_run_journal)
        return g_hash_table_contains(runner->dry_run_journal->by_key, key);
    return runner->context.writer && lr_run_writer_find_entry(runner->context.writer, key);
}

char *lr_runner_describe(LrRunner *runner, const LrTestRequest *request)
{
    return lr_test_execution_describe(&runner->context, request);
}

static bool needs_image(const LrRunner *runner, const LrTestRequest *request)
{
    const LrCapacity *capacity = &runner->context.resources->capacity;
    if (!request->test->container || request->skip_reason)
        return false;
    // A test in the journal may still be rerun.
    bool may_start = runner->options.rerun_failed || !lr_runner_has_entry(runner, request->key);
    return may_start &&
           lr_rank_layout_compute(capacity, request->test, request->hosts).shortage.kind ==
               LR_SHORTAGE_NONE;
}

void lr_runner_start(LrRunner *runner, const LrTestRequest *request, LrTestDoneFunc done,
                     gpointer data)
{
    if (needs_image(runner, request))
        lr_image_cache_import(runner->context.images, request, runner->context.cancel);
    runner->started_count++;
    LrTestRequest numbered = *request;
    numbered.position = request->position ?: runner->started_count;
    lr_test_execution_start(&runner->context, &numbered, done, data);
}

bool lr_runner_is_stopped(const LrRunner *runner)
{
    return g_cancellable_is_cancelled(runner->context.cancel) || lr_runner_get_signal(runner);
}

int lr_runner_get_signal(const LrRunner *runner)
{
    return runner->signal_watch ? lr_signals_get_received() : 0;
}

bool lr_runner_finish(LrRunner *runner, GError **error)
{
    LrExecutionContext *context = &runner->context;
    if (!context->writer)
        return true;
    if (!context->write_error && !lr_runner_is_stopped(runner))
        return lr_run_writer_finish(context->writer, error);
    if (!context->write_error && !lr_run_writer_stop(context->writer, error))
        return false;
    const GError *cause = context->write_error ?: context->allocation_error;
    return !cause || lr_fail(error, "%s; the run has stopped, and --resume %s continues it",
                             cause->message, runner->output_directory);
}
