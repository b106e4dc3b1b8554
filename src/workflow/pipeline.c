#include "workflow/pipeline.h"

#include "config/schema.h"
#include "evaluate/evaluate.h"
#include "history/database.h"
#include "input/input_loader.h"
#include "input/run_loader.h"
#include "inventory/evaluation.h"
#include "isolation/isolation.h"
#include "model/findings/execution.h"
#include "model/findings/inventory.h"
#include "report/formats/terminal.h"
#include "report/mask_report.h"
#include "rundir/output_files.h"
#include "rundir/report_settings.h"
#include "rundir/run_directory.h"
#include "rundir/run_reader.h"
#include "secrets/mask_file.h"
#include "util/format.h"
#include "util/json.h"
#include "util/log.h"
#include "util/temp_directory.h"
#include "workflow/burn_in/combine.h"
#include "workflow/topology_file.h"

#include <stdio.h>
#include <unistd.h>

#define DEFAULT_REPORT_DIRECTORY "linerate-report"

struct LrPipeline {
    const LrPipelineOptions *options;
    LrOverrides *overrides;
    LrReport *baseline;
    GHashTable *topology; // or null
    LrSecrets *secrets;
    GPtrArray *files; // LrFile: --sol and --attach
};

void lr_pipeline_free(LrPipeline *pipeline)
{
    g_clear_pointer(&pipeline->overrides, lr_overrides_free);
    g_clear_pointer(&pipeline->baseline, lr_report_free);
    g_clear_pointer(&pipeline->topology, g_hash_table_unref);
    lr_secrets_free(pipeline->secrets);
    g_ptr_array_unref(pipeline->files);
    g_free(pipeline);
}

LrOverrides *lr_pipeline_get_overrides(LrPipeline *pipeline)
{
    return pipeline->overrides;
}

LrSecrets *lr_pipeline_get_secrets(LrPipeline *pipeline)
{
    return pipeline->secrets;
}

const LrReport *lr_pipeline_get_baseline(const LrPipeline *pipeline)
{
    return pipeline->baseline;
}

void lr_pipeline_add_secrets(LrPipeline *pipeline, json_t *config)
{
    lr_secrets_add_json(pipeline->secrets, config);
}

static void add_named_file(LrPipeline *pipeline, LrFileRole role, const char *path,
                           const char *title)
{
    LrFile *file = lr_file_new(role, path, title);
    file->is_standalone = true;
    g_ptr_array_add(pipeline->files, file);
}

// FILE[=TITLE], where either part may contain "=": the longest prefix that is a file wins.
static bool add_attachment(LrPipeline *pipeline, const char *argument, GError **error)
{
    g_autofree char *path = g_strdup(argument);
    while (!g_file_test(path, G_FILE_TEST_EXISTS) && strrchr(path, '='))
        *strrchr(path, '=') = '\0';
    if (access(path, R_OK) != 0)
        return lr_fail_errno(error, "--attach %s", path);
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return lr_fail(error, "--attach %s: not a regular file", path);
    const char *rest = argument + strlen(path);
    add_named_file(pipeline, LR_FILE_ATTACHMENT, path, *rest && rest[1] ? rest + 1 : nullptr);
    return true;
}

static bool read_baseline(LrPipeline *pipeline, GError **error)
{
    g_autoptr(LrTempDirectory) temp_directory = lr_temp_directory_reserve();
    pipeline->baseline = lr_report_new();
    const LrInputOptions options = {pipeline->options->operation, temp_directory, nullptr};
    if (lr_inputs_read((const char *const *)pipeline->options->baselines, &options,
                       pipeline->baseline, error))
        return true;
    g_prefix_error(error, "--baseline: ");
    return false;
}

// Creates nothing, so that a dry run leaves no file.
static bool check_history_file(const char *path, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(path);
    if (access(directory, W_OK) != 0)
        return lr_fail_errno(error, "--history %s", path);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    g_autoptr(LrHistoryDatabase) database = lr_history_database_open(path, true, error);
    return database;
}

LrPipeline *lr_pipeline_new(const LrPipelineOptions *options, GError **error)
{
    g_autoptr(LrPipeline) pipeline = g_new0(LrPipeline, 1);
    pipeline->options = options;
    pipeline->secrets = lr_secrets_new();
    pipeline->files = g_ptr_array_new_with_free_func((GDestroyNotify)lr_file_free);
    if (!(pipeline->overrides = lr_overrides_load(&options->overrides, error)))
        return nullptr;
    for (char **path = options->overrides.sol_files; path && *path; path++)
        if (g_file_test(*path, G_FILE_TEST_IS_REGULAR))
            add_named_file(pipeline, LR_FILE_CONFIG, *path, nullptr);
    for (char **argument = options->attachments; argument && *argument; argument++)
        if (!add_attachment(pipeline, *argument, error))
            return nullptr;
    if (options->topology_path &&
        !(pipeline->topology = lr_topology_file_load(options->topology_path, error)))
        return nullptr;
    if (options->history_path && !check_history_file(options->history_path, error))
        return nullptr;
    if (options->baselines && !read_baseline(pipeline, error))
        return nullptr;
    return g_steal_pointer(&pipeline);
}

static void log_verdict_as_json(const LrReport *report, const char *page)
{
    LR_FOREACH (LrFinding, finding, report->findings)
        lr_log_message("%s", finding->text);
    for (guint i = 0; report->fleet && i < report->fleet->nodes->len; i++) {
        const LrNode *node = report->fleet->nodes->pdata[i];
        lr_log_json(json_pack(
            "{s:o, s:s, s:o, s:o}", "node", lr_json_from_string(node->name), "verdict",
            lr_node_verdict_to_string(node->verdict), "reasons",
            lr_json_from_strv((const char *const *)node->reasons->pdata, node->reasons->len),
            "bandwidth_gbs", lr_json_from_number(node->bandwidth)));
    }
    lr_log_json(json_pack("{s:s, s:o}", "verdict",
                          lr_verdict_to_string(lr_report_compute_verdict(report)), "report",
                          lr_json_from_string(page)));
}

static void print_verdict(const LrReportView *view, const LrWriteOptions *options)
{
    // A browser would follow the page's links from the location of a symbolic link to its
    // directory.
    g_autofree char *real = g_file_test(options->output_directory, G_FILE_TEST_IS_SYMLINK)
                                ? realpath(options->output_directory, nullptr)
                                : nullptr;
    g_autofree char *page =
        g_build_filename(real ?: options->output_directory, LR_PAGE_FILE, nullptr);
    if (lr_log_is_json()) {
        log_verdict_as_json(view->report, page);
        return;
    }
    const char *no_color = g_getenv("NO_COLOR");
    g_autoptr(GString) text = g_string_new(nullptr);
    lr_terminal_render(view, isatty(STDOUT_FILENO) && !(no_color && *no_color), text);
    g_autofree char *sanitized_page = lr_sanitize_text(page);
    printf("%s\nReport: %s\n", text->str, sanitized_page);
}

static void apply_overrides(LrPipeline *pipeline, LrReport *report)
{
    LR_FOREACH (LrTest, test, report->tests) {
        g_autoptr(json_t) recorded = test->criteria;
        test->criteria = lr_overrides_apply(pipeline->overrides, test->name, recorded);
    }
    LR_FOREACH (LrInventory, inventory, report->inventories) {
        if (inventory->stated_hardware &&
            !lr_schema_accepts("hardware", inventory->stated_hardware))
            lr_findings_add(report->findings, LR_FINDING(stated_hardware_invalid), nullptr);
        g_autoptr(json_t) recorded = json_pack("{s:o*}", "hardware", inventory->stated_hardware);
        g_autoptr(json_t) criteria =
            lr_overrides_apply(pipeline->overrides, LR_INVENTORY_STAGE, recorded);
        inventory->stated_hardware = json_incref(json_object_get(criteria, "hardware"));
    }
}

typedef struct {
    LrPipeline *pipeline;
    const LrReport *baseline; // or null
} Evaluation;

static void evaluate_report(const Evaluation *evaluation, LrReport *report)
{
    LR_FOREACH (LrInventory, inventory, report->inventories)
        lr_inventory_evaluate(inventory);
    lr_evaluate_report(report, evaluation->baseline);
    lr_isolate_faults(report, evaluation->pipeline->topology);
}

static LrReport *load_iteration(const char *directory, gpointer data, GError **error)
{
    const Evaluation *evaluation = data;
    g_autoptr(LrReport) report = lr_report_new();
    if (!lr_run_load(directory, report, error))
        return nullptr;
    // The journal of a burn-in's first iteration is finished only with the last one.
    LrValidationSpec *validation = report->validations ? report->validations->pdata[0] : nullptr;
    if (validation && validation->duration_seconds > 0) {
        validation->is_unfinished = false;
        g_ptr_array_set_size(report->findings, 0);
    }
    apply_overrides(evaluation->pipeline, report);
    evaluate_report(evaluation, report);
    return g_steal_pointer(&report);
}

LrReport *lr_pipeline_evaluate_iteration(LrPipeline *pipeline, const char *directory,
                                         GError **error)
{
    return load_iteration(directory, &(Evaluation){pipeline, pipeline->baseline}, error);
}

typedef struct {
    Evaluation evaluation;
    LrEvaluatedReportFunc visit;
    gpointer data;
} Visitor;

static bool evaluate_and_visit(LrReport *report, const char *path, const char *source,
                               gpointer data, GError **error)
{
    Visitor *visitor = data;
    LrSecrets *secrets = visitor->evaluation.pipeline->secrets;
    apply_overrides(visitor->evaluation.pipeline, report);
    evaluate_report(&visitor->evaluation, report);
    if (!lr_burn_in_combine(report, load_iteration, &visitor->evaluation, error) ||
        !lr_report_collect_file_secrets(report, false, secrets, error))
        return false;
    lr_report_mask(report, secrets);
    visitor->visit(report, path, source, visitor->data);
    return true;
}

bool lr_pipeline_evaluate_each(LrPipeline *pipeline, const char *const *paths,
                               const char *output_directory, LrEvaluatedReportFunc visit,
                               gpointer data, GError **error)
{
    g_autoptr(LrTempDirectory) temp_directory = lr_temp_directory_reserve();
    const LrInputOptions options = {pipeline->options->operation, temp_directory, output_directory};
    return lr_inputs_visit(paths, &options, evaluate_and_visit,
                           &(Visitor){{pipeline, nullptr}, visit, data}, error);
}

static bool write_and_print(LrReport *report, const LrWriteOptions *write, GError **error)
{
    g_autoptr(LrReportView) view = lr_report_write(report, write, error);
    if (view)
        print_verdict(view, write);
    return view;
}

bool lr_pipeline_write(LrPipeline *pipeline, LrReport *report, const char *output_directory,
                       GError **error)
{
    return write_and_print(
        report,
        &(LrWriteOptions){.output_directory = output_directory,
                          .secrets = pipeline->secrets,
                          .view.command_line = pipeline->options->view.command_line},
        error);
}

// The command line overrides the settings that the inputs recorded.
static bool evaluate_and_write(LrPipeline *pipeline, LrReport *report,
                               const LrLoadedReportSettings *recorded_settings,
                               LrWriteOptions write, GError **error)
{
    const LrViewOptions *given = &pipeline->options->view;
    write.view.group_by = given->group_by ? given->group_by : recorded_settings->group_by;
    write.view.labels = given->labels ? given->labels : recorded_settings->labels;
    write.secrets = pipeline->secrets;
    write.baseline = pipeline->baseline ? pipeline->baseline : recorded_settings->baseline;
    write.view.baseline_paths = pipeline->options->baselines;
    write.view.has_baseline = write.baseline;
    if (recorded_settings->had_baseline && !write.baseline)
        lr_findings_add(report->findings, LR_FINDING(recorded_baselines_ignored), nullptr);

    Evaluation evaluation = {pipeline, write.baseline};
    evaluate_report(&evaluation, report);
    if (!lr_burn_in_combine(report, load_iteration, &evaluation, error) ||
        !lr_report_collect_file_secrets(report, write.zip, write.secrets, error))
        return false;
    lr_report_mask(report, write.secrets);
    if (write.baseline)
        lr_report_mask(write.baseline, write.secrets);
    return write_and_print(report, &write, error);
}

// Copies what the command line named into the run directory, where reading the run finds it.
static bool copy_inputs_to_run(LrPipeline *pipeline, const char *directory, GError **error)
{
    g_autoptr(GHashTable) links = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    LR_FOREACH (LrFile, file, pipeline->files) {
        g_autofree char *base = g_path_get_basename(file->path);
        g_autofree char *valid_name = g_utf8_make_valid(base, -1);
        g_autofree char *name = lr_secrets_mask(pipeline->secrets, valid_name);
        g_autofree char *title = file->title;
        file->title = lr_secrets_mask(pipeline->secrets, title);
        char *link = g_strdup_printf(
            "%s/%u-%s", file->role == LR_FILE_CONFIG ? LR_CONFIG : LR_ARTIFACTS "/attached",
            file_index + 1, name);
        g_hash_table_insert(links, file, link);
        g_autofree char *copy = g_build_filename(directory, link, nullptr);
        if (!lr_secrets_copy_file(pipeline->secrets, file, copy, error))
            return false;
    }
    const LrViewOptions *view = &pipeline->options->view;
    const LrReportSettings settings = {
        .files = pipeline->files,
        .baseline = pipeline->baseline,
        .group_by = view->group_by,
        .labels = view->labels,
        .links = links,
    };
    if (settings.baseline)
        lr_report_mask(pipeline->baseline, pipeline->secrets);
    g_autofree char *path = g_build_filename(directory, LR_REPORT_SETTINGS_FILE, nullptr);
    return !(settings.files->len || settings.baseline || settings.group_by || settings.labels) ||
           lr_write_atomically(path, lr_report_settings_write, &settings, error);
}

bool lr_pipeline_add_to_history(LrPipeline *pipeline, const LrReport *report, const char *directory,
                                GError **error)
{
    const char *path = pipeline->options->history_path;
    if (!path)
        return true;
    g_autoptr(GPtrArray) records =
        g_ptr_array_new_with_free_func((GDestroyNotify)lr_run_record_free);
    g_ptr_array_add(records, lr_run_record_new(report, directory, directory, pipeline->secrets));
    g_autoptr(LrHistoryDatabase) database = lr_history_database_open(path, true, error);
    guint added_count;
    return database && lr_history_database_add(database, records, &added_count, error);
}

LrReport *lr_pipeline_report_run(LrPipeline *pipeline, const char *directory, GError **error)
{
    g_autoptr(LrReport) report = lr_report_new();
    g_auto(LrLoadedReportSettings) recorded_settings = {};
    if (!copy_inputs_to_run(pipeline, directory, error) || !lr_run_load(directory, report, error) ||
        !lr_report_settings_load(report, (const char *[]){directory, nullptr}, &recorded_settings,
                                 error))
        return nullptr;
    if (!evaluate_and_write(pipeline, report, &recorded_settings,
                            (LrWriteOptions){.output_directory = directory, .zip = true}, error))
        return nullptr;
    return g_steal_pointer(&report);
}

typedef struct {
    LrTempDirectory *temp_directory;
    LrReport *report;
    LrLoadedReportSettings recorded_settings;
} Inputs;

static void inputs_clear(Inputs *inputs)
{
    g_clear_pointer(&inputs->temp_directory, lr_temp_directory_free);
    g_clear_pointer(&inputs->report, lr_report_free);
    lr_loaded_report_settings_clear(&inputs->recorded_settings);
    *inputs = (Inputs){};
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Inputs, inputs_clear)

static bool read_inputs(const char *const *paths, const LrWriteOptions *write, Inputs *inputs,
                        GError **error)
{
    inputs_clear(inputs);
    inputs->temp_directory = lr_temp_directory_reserve();
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)paths);
    g_strv_builder_add(builder, inputs->temp_directory);
    g_auto(GStrv) roots = g_strv_builder_end(builder);

    inputs->report = lr_report_new();
    const LrInputOptions options = {write->operation, inputs->temp_directory,
                                    write->output_directory};
    return lr_inputs_read(paths, &options, inputs->report, error) &&
           lr_report_settings_load(inputs->report, (const char *const *)roots,
                                   &inputs->recorded_settings, error);
}

// An earlier report's bundle, left beside this one's files, would keep the old verdict.
static bool contains_bundle(const char *directory)
{
    g_autofree char *bundle = g_build_filename(directory, LR_BUNDLE_FILE, nullptr);
    g_autofree char *summary = g_build_filename(directory, LR_SUMMARY_JSON_FILE, nullptr);
    return g_file_test(bundle, G_FILE_TEST_EXISTS) && g_file_test(summary, G_FILE_TEST_EXISTS);
}

LrReport *lr_pipeline_report_paths(LrPipeline *pipeline, const char *const *paths, bool zip,
                                   GError **error)
{
    const LrPipelineOptions *options = pipeline->options;
    LrWriteOptions write = {
        .output_directory = options->output ? options->output : DEFAULT_REPORT_DIRECTORY,
        .operation = options->operation,
        .view.is_strict = options->view.labels || options->view.group_by,
        .view.command_line = options->view.command_line,
    };
    write.zip = zip || contains_bundle(write.output_directory);
    g_auto(Inputs) inputs = {};
    if (!lr_run_check_report_output(write.output_directory, paths, error) ||
        !read_inputs(paths, &write, &inputs, error))
        return nullptr;
    // A bundle's recorded --operation is known only after the bundle has been read.
    if (!write.operation && inputs.recorded_settings.operation) {
        write.operation = inputs.recorded_settings.operation;
        if (!read_inputs(paths, &write, &inputs, error))
            return nullptr;
    }
    write.temp_directory = inputs.temp_directory;

    apply_overrides(pipeline, inputs.report);
    lr_overrides_report_unused(pipeline->overrides, inputs.report->findings);
    while (pipeline->files->len)
        g_ptr_array_add(inputs.report->files, g_ptr_array_steal_index(pipeline->files, 0));
    if (!evaluate_and_write(pipeline, inputs.report, &inputs.recorded_settings, write, error))
        return nullptr;
    return g_steal_pointer(&inputs.report);
}
