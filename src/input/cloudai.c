#include "input/cloudai.h"

#include "document/loader.h"
#include "input/log_file.h"
#include "model/findings/input.h"
#include "util/json.h"
#include "util/json_access.h"
#include "util/text_file.h"

#define RUN_FILE "test-run.toml"
#define JOB_FILE "slurm-job.toml"
#define LOG_FILE "stdout.txt"
// Contains "ntasks", and N.stdout, N.stderr, N.status and N.hostname for each task.
#define TASKS_DIRECTORY "nixlbench"

constexpr int MAX_TASKS = 65536;
constexpr int MAX_TASK_FILE_BYTES = 4096;

struct LrCloudAiReader {
    GHashTable *tests_by_workload; // to a GPtrArray of borrowed LrTest
};

typedef struct {
    const char *directory;
    json_t *root;      // of RUN_FILE
    json_t *job;       // of JOB_FILE; or null
    json_t *arguments; // borrowed
    const char *workload;
} Run;

static void run_clear(Run *run)
{
    json_decref(run->root);
    json_decref(run->job);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

LrCloudAiReader *lr_cloudai_reader_new()
{
    LrCloudAiReader *reader = g_new(LrCloudAiReader, 1);
    reader->tests_by_workload =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    return reader;
}

void lr_cloudai_reader_free(LrCloudAiReader *reader)
{
    g_hash_table_unref(reader->tests_by_workload);
    g_free(reader);
}

// Returns null unless it is a regular file.
static char *find_file(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, nullptr);
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_steal_pointer(&path) : nullptr;
}

bool lr_cloudai_is_run(const char *directory)
{
    g_autofree char *path = find_file(directory, RUN_FILE);
    return path != nullptr;
}

// Leaves `root` null if the file does not exist.
static bool load_toml(const char *directory, const char *name, json_t **root, GError **error)
{
    g_autofree char *path = find_file(directory, name);
    g_autoptr(LrDocument) document = path ? lr_document_load(path, error) : nullptr;
    if (document)
        *root = json_incref(lr_document_get_root(document));
    return !path || document;
}

// A bundle needs these files to be read back as a CloudAI run.
static void attach_file(LrTest *test, const Run *run, const char *name, LrFileRole role)
{
    g_autofree char *path = find_file(run->directory, name);
    if (path)
        g_ptr_array_add(test->files, lr_file_new(role, path, nullptr));
}

static void add_setting(GStrvBuilder *builder, const char *name, json_t *value)
{
    g_autoptr(GString) setting = g_string_new(name);
    g_string_append_c(setting, '=');
    if (json_is_string(value))
        g_string_append(setting, json_string_value(value));
    else
        lr_json_append(json_incref(value), setting);
    g_strv_builder_add(builder, setting->str);
}

static void add_settings(GStrvBuilder *builder, json_t *object)
{
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value)
        add_setting(builder, name, value);
}

static void set_metadata(LrTest *test, json_t *run)
{
    json_t *definition = json_object_get(run, "test_definition");
    test->description = g_strdup(lr_json_get_string(definition, "description"));
    test->command = g_strdup(lr_json_get_string(run, "full_cmd"));
    test->hosts = lr_json_to_strv(json_object_get(run, "nodes"));
    if (json_integer_value(json_object_get(run, "iterations")) > 1)
        test->repeat = (guint)json_integer_value(json_object_get(run, "current_iteration")) + 1;

    g_autoptr(GStrvBuilder) variables = g_strv_builder_new();
    add_settings(variables, json_object_get(definition, "extra_env_vars"));
    test->environment = g_strv_builder_end(variables);

    g_autoptr(GStrvBuilder) parameters = g_strv_builder_new();
    if (json_integer_value(json_object_get(run, "step")) > 0)
        add_setting(parameters, "step", json_object_get(run, "step"));
    if (json_object_get(run, "nnodes"))
        add_setting(parameters, "NUM_NODES", json_object_get(run, "nnodes"));
    add_settings(parameters, json_object_get(definition, "cmd_args"));
    add_settings(parameters, json_object_get(definition, "extra_cmd_args"));
    g_strv_builder_addv(parameters, (const char **)test->environment);
    test->parameters = g_strv_builder_end(parameters);
}

// The run's arguments supply the dimensions that the log omits.
static void add_dimensions(LrTable *table, json_t *arguments, guint node_count)
{
    static const struct {
        LrDim dim;
        const char *argument;
    } nixl[] = {
        {LR_DIM_OPERATION, "op_type"},
        {LR_DIM_BACKEND, "backend"},
        {LR_DIM_SOURCE_MEMORY, "initiator_seg_type"},
        {LR_DIM_TARGET_MEMORY, "target_seg_type"},
    };
    bool is_nixl = lr_dims_has_value(&table->dims, LR_DIM_TOOL, LR_TOOL_NIXL);
    for (guint i = 0; is_nixl && i < G_N_ELEMENTS(nixl); i++) {
        const char *argument = lr_json_get_string(arguments, nixl[i].argument);
        g_autofree char *value = g_ascii_strdown(argument ? argument : "default", -1);
        if (!table->dims.value[nixl[i].dim])
            lr_table_set_dim(table, nixl[i].dim, value);
    }
    if (node_count && !table->dims.value[LR_DIM_NODES])
        lr_table_set_integer(table, LR_DIM_NODES, node_count);
}

static LrTest *add_test(LrCloudAiReader *reader, const Run *run, LrReport *report)
{
    LrTest *test = lr_test_new(nullptr, lr_json_get_string(run->root, "name"));
    g_ptr_array_add(report->tests, test);
    set_metadata(test, run->root);
    attach_file(test, run, RUN_FILE, LR_FILE_CONFIG);
    attach_file(test, run, JOB_FILE, LR_FILE_CONFIG);
    if (g_strv_contains(LR_STRV("NcclTest", "NIXLBench", "OSUBench", "UCCTest"), run->workload))
        test->benchmark = lr_intern_string(run->workload);

    GPtrArray *tests = g_hash_table_lookup(reader->tests_by_workload, run->workload);
    if (!tests)
        g_hash_table_insert(reader->tests_by_workload, g_strdup(run->workload),
                            tests = g_ptr_array_new());
    g_ptr_array_add(tests, test);
    return test;
}

static bool read_log(LrTest *test, const Run *run, const char *name, GError **error)
{
    g_autofree char *path = find_file(run->directory, name);
    test->source = g_strdup(name);
    if (!path) {
        lr_test_add_finding(test, LR_FINDING(log_missing), LR_VALUES(LR_TEXT("path", name)));
        return true;
    }
    const LrParseHints hints = {.name = lr_json_get_string(run->arguments, "subtest_name")};
    g_autoptr(LrParsedLog) log = lr_log_file_read(path, path, &hints, error);
    if (!log)
        return false;
    test->log = lr_file_new(LR_FILE_LOG, path, nullptr);
    // A training workload prints NCCL's debug lines too.
    if (!test->benchmark && !log->table_count) {
        test->result = LR_RESULT_SKIPPED;
        lr_test_add_finding(
            test, LR_FINDING(cloudai_workload_unsupported),
            LR_VALUES(LR_TEXT("workload", *run->workload ? run->workload : nullptr)));
        return true;
    }
    lr_parsed_log_move_tables(log, test);
    LR_FOREACH (LrTable, table, test->tables)
        add_dimensions(table, run->arguments, test->launch.node_count);
    return true;
}

static void apply_job(LrTest *test, json_t *job)
{
    // The duration and state of a shared job say nothing about one run in it.
    if (json_is_true(json_object_get(job, "is_single_sbatch")))
        return;
    double seconds = json_number_value(json_object_get(job, "elapsed_time_sec"));
    if (seconds > 0)
        test->seconds = seconds;
    const char *state = lr_json_get_string(job, "state") ?: "";
    bool has_failed =
        g_strv_contains(LR_STRV("FAILED", "TIMEOUT", "NODE_FAIL", "OUT_OF_MEMORY"), state) ||
        g_str_has_prefix(state, "CANCELLED");
    if (has_failed && test->result != LR_RESULT_SKIPPED)
        lr_test_add_finding(test, LR_FINDING(cloudai_job_failed),
                            LR_VALUES(LR_TEXT("state", state)));
}

// Returns the stripped content of a small file; or null.
static char *load_value(const Run *run, const char *name)
{
    g_autofree char *path = find_file(run->directory, name);
    char *text = path ? lr_text_file_load(path, MAX_TASK_FILE_BYTES, nullptr) : nullptr;
    return text ? g_strstrip(text) : nullptr;
}

static bool load_integer(const Run *run, const char *name, guint64 min, guint64 max, guint64 *value)
{
    g_autofree char *text = load_value(run, name);
    return text && g_ascii_string_to_unsigned(text, 10, min, max, value, nullptr);
}

static bool read_task(LrTest *test, const Run *run, guint task, GError **error)
{
    g_autofree char *log_name = g_strdup_printf(TASKS_DIRECTORY "/%u.stdout", task);
    g_autofree char *stderr_name = g_strdup_printf(TASKS_DIRECTORY "/%u.stderr", task);
    g_autofree char *status_name = g_strdup_printf(TASKS_DIRECTORY "/%u.status", task);
    g_autofree char *host_name = g_strdup_printf(TASKS_DIRECTORY "/%u.hostname", task);
    attach_file(test, run, LOG_FILE, LR_FILE_LOG);
    attach_file(test, run, stderr_name, LR_FILE_LOG);
    for (const char *const *name = LR_STRV(TASKS_DIRECTORY "/ntasks", status_name, host_name);
         *name; name++)
        attach_file(test, run, *name, LR_FILE_CONFIG);

    g_autofree char *task_text = g_strdup_printf("%u", task), *host = load_value(run, host_name);
    test->parameters = g_environ_setenv(test->parameters, "task", task_text, true);
    g_strfreev(test->hosts);
    test->hosts = host && *host ? g_strdupv((GStrv)LR_STRV(host)) : nullptr;
    test->launch.node_count = 1;
    guint64 status;
    if (!load_integer(run, status_name, 0, G_MAXINT, &status))
        lr_test_add_finding(test, LR_FINDING(cloudai_file_invalid),
                            LR_VALUES(LR_TEXT("path", status_name)));
    else if (status)
        lr_test_add_finding(test, LR_FINDING(cloudai_task_failed),
                            LR_VALUES(LR_INTEGER("exit_status", status)));
    return read_log(test, run, log_name, error);
}

// Each task is a separate NIXLBench process, so each is a test.
static bool read_tasks(LrCloudAiReader *reader, const Run *run, LrReport *report, GError **error)
{
    guint64 task_count = 1;
    bool has_count = load_integer(run, TASKS_DIRECTORY "/ntasks", 1, MAX_TASKS, &task_count);
    for (guint task = 0; task < MAX(task_count, 1); task++) {
        LrTest *test = add_test(reader, run, report);
        if (!has_count)
            lr_test_add_finding(test, LR_FINDING(cloudai_file_invalid),
                                LR_VALUES(LR_TEXT("path", TASKS_DIRECTORY "/ntasks")));
        if (!read_task(test, run, task, error))
            return false;
        apply_job(test, run->job);
    }
    return true;
}

bool lr_cloudai_reader_add_run(LrCloudAiReader *reader, const char *directory, LrReport *report,
                               GError **error)
{
    g_auto(Run) run = {.directory = directory};
    if (!load_toml(directory, RUN_FILE, &run.root, error) ||
        !load_toml(directory, JOB_FILE, &run.job, error))
        return false;
    if (!lr_json_get_string(run.root, "name"))
        return lr_fail(error, "%s/" RUN_FILE ": the test has no name", directory);
    json_t *definition = json_object_get(run.root, "test_definition");
    run.arguments = json_object_get(definition, "cmd_args");
    run.workload = lr_json_get_string(definition, "test_template_name") ?: "";

    g_autofree char *tasks_path = g_build_filename(directory, TASKS_DIRECTORY, nullptr);
    if (g_file_test(tasks_path, G_FILE_TEST_IS_DIR))
        return read_tasks(reader, &run, report, error);
    LrTest *test = add_test(reader, &run, report);
    test->launch.node_count =
        CLAMP(json_integer_value(json_object_get(run.root, "nnodes")), 0, G_MAXINT);
    if (!read_log(test, &run, LOG_FILE, error))
        return false;
    apply_job(test, run.job);
    return true;
}

static void trim_parameters([[maybe_unused]] gpointer workload, gpointer value,
                            [[maybe_unused]] gpointer data)
{
    const GPtrArray *tests = value;
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    LR_FOREACH (const LrTest, test, tests)
        for (char **parameter = test->parameters; *parameter; parameter++) {
            guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, *parameter));
            g_hash_table_insert(counts, g_strdup(*parameter), GUINT_TO_POINTER(count + 1));
        }
    LR_FOREACH (LrTest, test, tests) {
        g_autoptr(GStrvBuilder) kept = g_strv_builder_new();
        for (char **parameter = test->parameters; *parameter; parameter++)
            if (GPOINTER_TO_UINT(g_hash_table_lookup(counts, *parameter)) < tests->len ||
                g_str_has_prefix(*parameter, "step="))
                g_strv_builder_add(kept, *parameter);
        g_strfreev(test->parameters);
        test->parameters = g_strv_builder_end(kept);
    }
}

void lr_cloudai_reader_trim_parameters(LrCloudAiReader *reader)
{
    g_hash_table_foreach(reader->tests_by_workload, trim_parameters, nullptr);
}
