// The text output of the ROCm Validation Suite: pebb and pbqt bandwidths, and each action's result.
#include "model/findings/table.h"
#include "parse/gpu/matrix_cells.h"
#include "parse/rows.h"

#include <math.h>

#define RESULT_TAG "[RESULT]"
#define ACTION_TAG "] Action name :"

// "[GPU:: 2 - 42583 - 0000:05:00.0]" (node, ID, address), "[GPU:: 42583]", or in old versions
// "42583".
#define GPU(id, address)                                                                           \
    "(?:\\[GPU:: *(?:\\d+ - +)?)?(?<" id ">\\d+)(?: - (?<" address ">[[:xdigit:]:.]+))?\\]?"
#define TRANSFER "\\[ *(?<number>\\d+)/(?<count>\\d+)\\] +"
#define BANDWIDTH " +(?:(?<value>\\S+) GBps +duration|\\(not measured\\))"
#define RESULT_PATTERN                                                                             \
    "\\] *\\[(?<action>[^]]+)\\] +(?:"                                                             \
    "pcie-bandwidth *" TRANSFER "(?:\\[CPU:: *)?(?<cpu>\\d+)\\]? +" GPU(                           \
        "gpu", "address") " +h2d:+ *(?<h2d>\\w+) +d2h:+ *(?<d2h>\\w+)" BANDWIDTH "|"               \
                          "p2p-bandwidth *" TRANSFER GPU("gpu", "address") " +" GPU(               \
                              "peer",                                                              \
                              "peer_address") " +bidirectional: *(?<bidirectional>\\w+)" BANDWIDTH \
                                              "|"                                                  \
                                              "(?:.*?\\[GPU:: *(?:\\d+ - "                         \
                                              "+)?(?<gpu>\\d+))?.*?(?:(?:pass|met): *|Memory "     \
                                              "tests : )(?<failure>FALSE|false|FAIL|ERROR))"

// A GPU's index is known only at the end, so results wait in this form.
typedef struct {
    const char *action, *operation; // interned; no operation for a failed check
    guint gpu_id, peer_id;          // 0 for none
    guint cpu;
    bool is_to_host;
    double value;
    guint64 line;
} Result;

typedef struct {
    guint id;
    const char *address, *model;
} Gpu;

typedef struct {
    GArray *results;             // Result
    GArray *gpus;                // Gpu
    GHashTable *started_actions; // the set of their names
    const char *action;
    guint transfer_number, transfer_count; // of the last bandwidth, and how many the action has
    guint summary_row_count;
    bool has_summary;
} State;

static bool starts_invocation(const LrInvocationState *current, const LrLine *line)
{
    const State *state = current ? current->state : nullptr;
    const char *tag = lr_skip_prefix(line->text, RESULT_TAG);
    if (!tag || (state && !state->has_summary))
        return false;
    return strstr(tag, ACTION_TAG) || strstr(tag, "] pcie-bandwidth") ||
           strstr(tag, "] p2p-bandwidth");
}

static const char *intern_group(const GMatchInfo *match, const char *name)
{
    g_autofree char *text = g_match_info_fetch_named(match, name);
    g_autofree char *excerpt = text && *text ? lr_format_excerpt(text) : nullptr;
    return lr_intern_string(excerpt);
}

static guint parse_group(const GMatchInfo *match, const char *name)
{
    g_autofree char *text = g_match_info_fetch_named(match, name);
    return text ? (guint)g_ascii_strtoull(text, nullptr, 10) : 0;
}

static bool is_group_true(const GMatchInfo *match, const char *name)
{
    return g_strcmp0(intern_group(match, name), "true") == 0;
}

static int find_gpu_index(const State *state, guint id)
{
    for (guint i = 0; i < state->gpus->len; i++)
        if (g_array_index(state->gpus, Gpu, i).id == id)
            return (int)i;
    return -1;
}

// null for ID 0, and past the limit.
static Gpu *get_or_add_gpu(State *state, guint id)
{
    if (id && find_gpu_index(state, id) < 0 && state->gpus->len < LR_MAX_GPUS)
        g_array_append_val(state->gpus, (Gpu){.id = id});
    int index = find_gpu_index(state, id);
    return index < 0 ? nullptr : &g_array_index(state->gpus, Gpu, index);
}

static guint register_gpu(State *state, const GMatchInfo *match, const char *id_group,
                          const char *address_group)
{
    Gpu *gpu = get_or_add_gpu(state, parse_group(match, id_group));
    if (gpu && !gpu->address)
        gpu->address = intern_group(match, address_group);
    return gpu ? gpu->id : 0;
}

// The actions of one config differ in direction, block size and concurrency, so each is a matrix.
static void describe_bandwidth(LrTable *table, const GMatchInfo *match, Result *result)
{
    bool is_from_host = is_group_true(match, "h2d");
    result->is_to_host = !is_from_host && is_group_true(match, "d2h");
    result->operation = result->action;
    // RVS does not print whether the transfers ran at once, so no link rate is a target.
    bool is_bidirectional = is_from_host && is_group_true(match, "d2h");
    lr_table_set_evaluated_paths(
        table, result->operation,
        is_bidirectional ? LR_PATH_NONE : LR_PATH_PEER | LR_PATH_FROM_HOST | LR_PATH_TO_HOST);
}

static void check_transfer_count(LrInvocationState *invocation, guint64 line)
{
    State *state = invocation->state;
    if (state->transfer_number < state->transfer_count)
        lr_table_escalate_status(invocation->table, LR_STATUS_TRUNCATED, line, "",
                                 LR_FINDING(matrix_incomplete),
                                 LR_VALUES(LR_TEXT("operation", state->action),
                                           LR_INTEGER("measured", state->transfer_number),
                                           LR_INTEGER("expected", state->transfer_count)));
    state->transfer_number = state->transfer_count = 0;
}

static bool parse_result(LrInvocationState *invocation, const LrLine *line, const char *text)
{
    static GRegex *regex;
    if (g_once_init_enter(&regex))
        g_once_init_leave(&regex,
                          g_regex_new(RESULT_PATTERN, G_REGEX_RAW | G_REGEX_DUPNAMES, 0, nullptr));
    State *state = invocation->state;
    g_autoptr(GMatchInfo) match = nullptr;
    if (!g_regex_match_full(regex, text, (gssize)strnlen(text, 1024), 0, 0, &match, nullptr))
        return false;
    Result result = {
        .action = intern_group(match, "action"),
        .gpu_id = register_gpu(state, match, "gpu", "address"),
        .peer_id = register_gpu(state, match, "peer", "peer_address"),
        .cpu = parse_group(match, "cpu"),
        .line = line->number,
    };
    if (parse_group(match, "count")) {
        if (result.action != state->action)
            check_transfer_count(invocation, line->number);
        state->action = result.action;
        state->transfer_number++;
        state->transfer_count = parse_group(match, "count");
        g_autofree char *value = g_match_info_fetch_named(match, "value");
        result.value = value ? g_ascii_strtod(value, nullptr) : 0;
        // A transfer that moved no data is a failed check.
        if (result.value > 0 && isfinite(result.value))
            describe_bandwidth(invocation->table, match, &result);
    }
    g_array_append_val(state->results, result);
    lr_invocation_check_limit(invocation, state->results->len, LR_MAX_GPU_VALUES, "results");
    lr_row_increment_count(invocation);
    return true;
}

// "| AMD Instinct MI355X - 42583 | AMD Instinct MI355X - 27226 |" lists the GPUs in index order.
static void read_summary_gpu(State *state, char *cell)
{
    char *separator = g_strrstr(cell, " - ");
    if (!separator || !g_ascii_isalpha(*cell))
        return;
    Gpu *found =
        get_or_add_gpu(state, (guint)g_ascii_strtoull(separator + strlen(" - "), nullptr, 10));
    if (!found)
        return;
    *separator = '\0';
    Gpu gpu = *found;
    gpu.model = lr_intern_string(g_strchomp(cell));
    g_array_remove_index(state->gpus, find_gpu_index(state, gpu.id));
    g_array_append_val(state->gpus, gpu);
}

// "| action | MODULE | PASS |"
static void parse_summary_row(LrInvocationState *invocation, const LrLine *line)
{
    State *state = invocation->state;
    g_autofree char *text = lr_format_excerpt(line->text);
    g_auto(GStrv) cells = g_strsplit(text, "|", -1);
    for (char **cell = cells; *cell; cell++)
        g_strstrip(*cell);
    invocation->finished = false;
    if (g_strv_length(cells) != 5) {
        for (char **cell = cells; *cell; cell++)
            read_summary_gpu(state, *cell);
        return;
    }
    if (g_str_equal(cells[3], "Result"))
        return;
    state->summary_row_count++;
    lr_row_increment_count(invocation);
    if (g_str_equal(cells[3], "PASS"))
        return;
    const LrFindingType *type = g_str_equal(cells[3], "FAIL")      ? LR_FINDING(gpu_check_failed)
                                : g_str_equal(cells[3], "SKIPPED") ? LR_FINDING(gpu_check_skipped)
                                                                   : LR_FINDING(gpu_check_error);
    lr_table_add_finding(invocation->table, type,
                         LR_VALUES(LR_TEXT("check", cells[1]), LR_LINE(line->number)));
}

static bool parse_line(LrInvocationState *invocation, const LrLine *line)
{
    State *state = invocation->state;
    if (!state->results) {
        state->results = g_array_new(false, false, sizeof(Result));
        state->gpus = g_array_new(false, false, sizeof(Gpu));
        state->started_actions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    }
    const char *tag = lr_skip_prefix(line->text, RESULT_TAG);
    const char *action = tag ? strstr(tag, ACTION_TAG) : nullptr;
    if (action &&
        lr_invocation_check_limit(invocation, g_hash_table_size(state->started_actions) + 1,
                                  LR_MAX_GPU_VALUES, "actions"))
        g_hash_table_add(state->started_actions, lr_format_excerpt(action));
    if (tag)
        return parse_result(invocation, line, tag);
    if (strstr(line->full_text, "RVS-ERROR")) {
        lr_table_escalate_status(invocation->table, LR_STATUS_FAILED, line->number, line->full_text,
                                 LR_FINDING(run_failed),
                                 LR_VALUES(LR_TEXT("line_text", line->full_text)));
    } else if (strstr(line->text, "ROCm Validation Suite (RVS) Summary")) {
        state->has_summary = invocation->needs_trailer = true;
    } else if (state->has_summary && *line->text == '|') {
        parse_summary_row(invocation, line);
    } else if (state->has_summary && *line->text == '+') {
        invocation->finished = state->summary_row_count > 0;
    } else {
        return false;
    }
    return true;
}

static gint compare_by_address(gconstpointer left, gconstpointer right)
{
    return g_strcmp0(((const Gpu *)left)->address, ((const Gpu *)right)->address);
}

static void store_result(LrInvocationState *invocation, const Result *result)
{
    const State *state = invocation->state;
    int gpu = find_gpu_index(state, result->gpu_id), peer = find_gpu_index(state, result->peer_id);
    if (!result->operation || gpu < 0) {
        lr_table_add_finding(invocation->table, LR_FINDING(gpu_check_failed),
                             LR_VALUES(LR_TEXT("check", result->action), LR_LINE(result->line),
                                       LR_OPTIONAL_INTEGER("gpu", gpu >= 0, gpu),
                                       LR_OPTIONAL_INTEGER("peer_gpu", peer >= 0, peer)));
        return;
    }
    const char *gpu_name = lr_intern_device_name("gpu", gpu);
    const char *other =
        peer >= 0 ? lr_intern_device_name("gpu", peer) : lr_intern_device_name("cpu", result->cpu);
    bool is_gpu_sender = peer >= 0 || result->is_to_host;
    invocation->dims.value[LR_DIM_OPERATION] = result->operation;
    lr_store_matrix_cell(invocation, LR_METRIC_BANDWIDTH, is_gpu_sender ? gpu_name : other,
                         is_gpu_sender ? other : gpu_name,
                         &(LrCell){.type = LR_CELL_NUMBER, .number = result->value}, 1);
}

static void close_invocation(LrInvocationState *invocation)
{
    State *state = invocation->state;
    LrTable *table = invocation->table;
    check_transfer_count(invocation, invocation->last_line_number);
    if (!state->has_summary)
        g_array_sort(state->gpus, compare_by_address);
    if (!state->has_summary || state->summary_row_count < g_hash_table_size(state->started_actions))
        lr_table_add_finding(table, LR_FINDING(gpu_summary_missing), nullptr);
    for (guint i = 0; i < state->gpus->len; i++) {
        const Gpu *gpu = &g_array_index(state->gpus, Gpu, i);
        *lr_table_get_or_add_gpu(table, i) =
            (LrLoggedGpu){.model = gpu->model, .address = gpu->address};
        if (gpu->model)
            lr_table_set_dim(table, LR_DIM_GPU, gpu->model);
    }
    for (guint i = 0; i < state->results->len; i++)
        store_result(invocation, &g_array_index(state->results, Result, i));
    g_array_unref(state->results);
    g_array_unref(state->gpus);
    g_hash_table_unref(state->started_actions);
}

const LrBenchmarkParser lr_parser_rvs = {
    .tool = LR_TOOL_RVS,
    .bandwidth_basis = "payload",
    .state_size = sizeof(State),
    .keywords = LR_STRV(RESULT_TAG),
    .starts_invocation = starts_invocation,
    .parse_line = parse_line,
    .close = close_invocation,
};
