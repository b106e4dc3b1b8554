// The JSON of `dcgmi diag -j`, versions 3 and 4. It has results, and no measurements.
#include "model/findings/table.h"
#include "parse/gpu/matrix_cells.h"
#include "parse/rows.h"
#include "util/json_access.h"

#define VERSION_3_ROOT "DCGM GPU Diagnostic"
#define VERSION_4_ROOT "DCGM Diagnostic"

typedef struct {
    LrJsonDocument document;
} State;

static bool starts_invocation(const LrInvocationState *, const LrLine *line)
{
    const char *text = lr_skip_prefix(line->text, "{") ?: line->text;
    const char *rest = lr_skip_prefix(text, "\"" VERSION_3_ROOT "\"")
                           ?: lr_skip_prefix(text, "\"" VERSION_4_ROOT "\"");
    return rest && *rest == ':';
}

static bool parse_line(LrInvocationState *invocation, const LrLine *line)
{
    return lr_json_document_add_line(&((State *)invocation->state)->document, invocation, line);
}

// -1 for a result of the whole node, or of another kind of device.
static gint64 get_gpu_index(json_t *result)
{
    json_t *id = json_object_get(result, "gpu_id") ?: json_object_get(result, "gpu_ids");
    if (g_strcmp0(lr_json_get_string(result, "entity_group"), "GPU") == 0)
        id = json_object_get(result, "entity_id");
    gint64 index = json_is_integer(id) ? json_integer_value(id) : -1;
    if (json_is_string(id))
        g_ascii_string_to_signed(json_string_value(id), 10, 0, LR_MAX_GPUS - 1, &index, nullptr);
    return index;
}

// Version 3 gives a warning as a string or as an object, alone or in a list.
static char *format_first_warning(json_t *result)
{
    json_t *warnings = json_object_get(result, "warnings");
    json_t *first = json_is_array(warnings) ? json_array_get(warnings, 0) : warnings;
    const char *text = json_string_value(first) ?: lr_json_get_string(first, "warning");
    if (!text)
        return nullptr;
    char *excerpt = lr_format_excerpt(text);
    if (g_str_has_suffix(excerpt, "."))
        excerpt[strlen(excerpt) - 1] = '\0';
    return excerpt;
}

// null for a clean pass. An unknown status is not a pass.
static const LrFindingType *classify_result(const char *status, bool has_warning)
{
    if (g_ascii_strcasecmp(status, "Pass") == 0)
        return has_warning ? LR_FINDING(gpu_check_passed_with_error) : nullptr;
    if (g_ascii_strcasecmp(status, "Warn") == 0)
        return LR_FINDING(gpu_check_warning);
    return g_ascii_strcasecmp(status, "Fail") == 0 ? LR_FINDING(gpu_check_failed)
                                                   : LR_FINDING(gpu_check_skipped);
}

static void read_result(LrTable *table, const char *name, json_t *result, const LrFindingType *type)
{
    g_autofree char *warning = format_first_warning(result);
    gint64 gpu = type == LR_FINDING(gpu_check_skipped) ? -1 : get_gpu_index(result);
    lr_table_add_finding(table, type,
                         LR_VALUES(LR_TEXT("check", name), LR_TEXT("detail", warning),
                                   LR_OPTIONAL_INTEGER("gpu", gpu >= 0, gpu)));
}

static const LrFindingType *get_result_type(json_t *result)
{
    g_autofree char *warning = format_first_warning(result);
    return classify_result(lr_json_get_string(result, "status") ?: "", warning != nullptr);
}

static void read_test(LrInvocationState *invocation, json_t *test)
{
    g_autofree char *name = lr_format_excerpt(lr_json_get_string(test, "name") ?: "unnamed");
    json_t *results = json_object_get(test, "results"), *result;
    json_t *summary = json_object_get(test, "test_summary");
    // The summary matters where it says more than the devices' results.
    const LrFindingType *summary_type =
        summary || !json_array_size(results) ? get_result_type(summary) : nullptr;
    size_t index;
    json_array_foreach (results, index, result) {
        const LrFindingType *type = get_result_type(result);
        if (type)
            read_result(invocation->table, name, result, type);
        if (type == summary_type)
            summary_type = nullptr;
    }
    if (summary_type)
        read_result(invocation->table, name, summary, summary_type);
    lr_row_increment_count(invocation);
}

static void set_serial(LrTable *table, guint64 index, const char *serial)
{
    LrLoggedGpu *gpu = lr_table_get_or_add_gpu(table, index);
    g_autofree char *excerpt = serial ? lr_format_excerpt(serial) : nullptr;
    if (gpu)
        gpu->serial = lr_intern_string(excerpt);
}

static void read_serials(LrTable *table, json_t *document, json_t *root)
{
    size_t group_index, index;
    json_t *group, *entity;
    json_array_foreach (json_object_get(document, "entity_groups"), group_index, group)
        if (g_strcmp0(lr_json_get_string(group, "entity_group"), "GPU") == 0)
            json_array_foreach (json_object_get(group, "entities"), index, entity)
                set_serial(table, json_integer_value(json_object_get(entity, "entity_id")),
                           lr_json_get_string(entity, "serial_num"));
    const char *key;
    json_object_foreach (json_object_get(root, "GPU Device Serials")
                             ?: json_object_get(document, "GPU Device Serials"),
                         key, entity)
        set_serial(table, g_ascii_strtoull(key, nullptr, 10), json_string_value(entity));
}

static void close_invocation(LrInvocationState *invocation)
{
    g_autoptr(json_t) document =
        lr_json_document_finish(&((State *)invocation->state)->document, invocation);
    json_t *root =
        json_object_get(document, VERSION_4_ROOT) ?: json_object_get(document, VERSION_3_ROOT);
    const char *version = lr_json_get_string(json_object_get(document, "metadata"), "version")
                              ?: lr_json_get_string(document, "version") ?: lr_json_get_string(root, "version");
    if (version)
        lr_table_add_version(invocation->table, LR_TOOL_DCGM, version);
    read_serials(invocation->table, document, root);
    size_t category_index, index;
    json_t *category, *test;
    json_array_foreach (json_object_get(root, "test_categories"), category_index, category)
        json_array_foreach (json_object_get(category, "tests"), index, test)
            read_test(invocation, test);
    const char *error = lr_json_get_string(root, "runtime_error");
    if (error)
        lr_table_escalate_status(invocation->table, LR_STATUS_FAILED, 0, error,
                                 LR_FINDING(run_failed), LR_VALUES(LR_TEXT("line_text", error)));
}

const LrBenchmarkParser lr_parser_dcgm = {
    .tool = LR_TOOL_DCGM,
    .state_size = sizeof(State),
    .keywords = LR_STRV(VERSION_3_ROOT, VERSION_4_ROOT),
    .starts_invocation = starts_invocation,
    .parse_line = parse_line,
    .close = close_invocation,
};
