#include "input/input_loader.h"

#include "input/cloudai.h"
#include "input/cvs.h"
#include "input/input_discovery.h"
#include "input/input_names.h"
#include "input/run_loader.h"
#include "model/findings/input.h"
#include "util/log.h"

constexpr guint MAX_SKIP_FINDINGS = 20;

typedef struct {
    LrInputList *list;
    LrLogNames *log_names; // built on first use
    LrCloudAiReader *cloudai;
    LrReport *report;
} Loader;

static void loader_clear(Loader *loader)
{
    g_clear_pointer(&loader->log_names, lr_log_names_free);
    g_clear_pointer(&loader->cloudai, lr_cloudai_reader_free);
    g_clear_pointer(&loader->list, lr_input_list_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Loader, loader_clear)

static void parse_file(gpointer item, gpointer data)
{
    LrInput *input = item;
    const LrInputOptions *options = data;
    if (input->kind == LR_INPUT_FILE)
        lr_input_parse(input, (LrParseHints){.operation = options->operation});
}

static LrTest *add_test(const LrInput *input, LrReport *report)
{
    LrTest *test = lr_test_new(nullptr, input->name);
    test->source = g_strdup(input->source);
    test->log = lr_file_new(LR_FILE_LOG, input->path, nullptr);
    g_ptr_array_add(report->tests, test);
    return test;
}

static const char *find_sibling_log(Loader *loader, const LrInput *input)
{
    if (input->content != LR_CONTENT_UNRECOGNIZED)
        return nullptr;
    if (!loader->log_names)
        loader->log_names = lr_log_names_new(loader->list->inputs);
    return lr_log_names_find_sibling(loader->log_names, input);
}

static bool add_file(Loader *loader, LrInput *input, GError **error)
{
    if (input->error) {
        g_propagate_error(error, g_steal_pointer(&input->error));
        return false;
    }
    // A launch that died may leave an empty log, or an error that no pattern matches.
    const char *sibling = find_sibling_log(loader, input);
    if (input->log)
        lr_parsed_log_move_tables(input->log, add_test(input, loader->report));
    else if (sibling)
        lr_test_add_finding(add_test(input, loader->report), LR_FINDING(log_unrecognized),
                            LR_VALUES(LR_TEXT("sibling", sibling)));
    else
        lr_input_list_count_skipped(loader->list, input);
    return true;
}

static bool add_result_directory(Loader *loader, const LrInput *input, GError **error)
{
    GPtrArray *tests = loader->report->tests;
    guint first_index = tests->len;
    bool is_run = input->kind == LR_INPUT_RUN;
    if (!(is_run ? lr_run_load(input->path, loader->report, error)
                 : lr_cloudai_reader_add_run(loader->cloudai, input->path, loader->report, error)))
        return false;
    // The sources are relative to the directory, which is ambiguous among several.
    if (is_run && loader->list->inputs->len == 1)
        return true;
    for (guint i = first_index; i < tests->len; i++) {
        LrTest *test = tests->pdata[i];
        g_autofree char *relative = test->source;
        test->source = relative ? lr_source_join(input->source, relative) : nullptr;
        if (is_run)
            test->origin = g_strdup(input->name);
    }
    return true;
}

static bool add_input(Loader *loader, LrInput *input, GError **error)
{
    if (input->kind == LR_INPUT_FILE)
        return add_file(loader, input, error);
    if (input->kind == LR_INPUT_CVS)
        return lr_cvs_read(input->path, input->source, loader->report, error);
    return add_result_directory(loader, input, error);
}

// Sets input_directory to the operand that is a parent of the test's source.
static void assign_input_directories(const char *const *paths, LrReport *report)
{
    g_autoptr(GHashTable) operands = g_hash_table_new(g_str_hash, g_str_equal);
    const char *operand = nullptr;
    for (const char *const *path = paths; *path; path++) {
        gsize length = strlen(*path);
        while (length > 1 && (*path)[length - 1] == '/')
            length--;
        g_autofree char *trimmed = g_strndup(*path, length);
        operand = lr_intern_string(trimmed);
        g_hash_table_add(operands, (gpointer)operand);
    }
    LR_FOREACH (LrTest, test, report->tests) {
        if (!test->source || g_hash_table_contains(operands, test->source))
            continue;
        // The sources of a run that is read alone are relative to it.
        test->input_directory = paths[1] ? nullptr : operand;
        g_autofree char *parent = g_strdup(test->source);
        for (char *end = strchr(parent, '\0'); !test->input_directory && end > parent; end--) {
            if (*end != '/' && *end != ':')
                continue;
            *end = '\0';
            test->input_directory = g_hash_table_lookup(operands, parent);
        }
    }
}

static void add_skip_findings(const LrInputList *list, LrReport *report)
{
    report->skipped_file_count += list->skipped_file_count;
    for (guint i = 0; i < MIN(list->findings->len, MAX_SKIP_FINDINGS); i++)
        g_ptr_array_add(report->findings, lr_finding_copy(list->findings->pdata[i]));
    if (list->findings->len > MAX_SKIP_FINDINGS)
        lr_findings_add(
            report->findings, LR_FINDING(skipped_more_files),
            LR_VALUES(LR_INTEGER("file_count", list->findings->len - MAX_SKIP_FINDINGS)));
}

static bool discover_and_parse(Loader *loader, const char *const *paths,
                               const LrInputOptions *options, GError **error)
{
    const LrInputDiscoveryOptions discovery = {options->temp_directory,
                                               .excluded_directory = options->excluded_directory};
    loader->cloudai = lr_cloudai_reader_new();
    if (!lr_operation_check(options->operation, error) ||
        !(loader->list = lr_input_list_discover(paths, &discovery, error)))
        return false;
    lr_input_list_visit(loader->list, parse_file, (gpointer)options);
    return true;
}

bool lr_inputs_read(const char *const *paths, const LrInputOptions *options, LrReport *report,
                    GError **error)
{
    g_auto(Loader) loader = {.report = report};
    if (!discover_and_parse(&loader, paths, options, error))
        return false;
    LR_FOREACH (LrInput, input, loader.list->inputs)
        if (!add_input(&loader, input, error))
            return false;
    lr_cloudai_reader_trim_parameters(loader.cloudai);
    assign_input_directories(paths, report);
    add_skip_findings(loader.list, report);
    return true;
}

bool lr_inputs_visit(const char *const *paths, const LrInputOptions *options,
                     LrInputVisitFunc visit, gpointer data, GError **error)
{
    g_auto(Loader) loader = {};
    if (!discover_and_parse(&loader, paths, options, error))
        return false;
    LR_FOREACH (LrInput, input, loader.list->inputs) {
        g_autoptr(LrReport) report = loader.report = lr_report_new();
        if (!add_input(&loader, input, error))
            return false;
        bool is_result = report->tests->len || input->kind == LR_INPUT_RUN;
        if (is_result && !visit(report, input->path, input->source, data, error))
            return false;
    }
    LR_FOREACH (const LrFinding, finding, loader.list->findings)
        lr_log_message("%s", finding->text);
    return true;
}
