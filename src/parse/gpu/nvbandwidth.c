// nvbandwidth's text and JSON output, versions 0.2 to 1.0.
#include "model/findings/table.h"
#include "model/gpu_spec.h"
#include "parse/gpu/matrix_cells.h"
#include "parse/rows.h"
#include "util/json_access.h"

#include <math.h>

// From this version on, device_local_copy counts the bytes read plus the bytes written.
#define READ_WRITE_VERSION "0.11"
// From this version on, a run ends with SUITE_EXECUTION_TIME.
#define TRAILER_VERSION "1.0"
constexpr int MAX_NAME_BYTES = 128;

typedef enum {
    SHAPE_PEERS,         // GPU rows and columns
    SHAPE_HOST,          // CPU rows and GPU columns
    SHAPE_LOCAL,         // one row; each column copies to itself
    SHAPE_COLUMN_AND_ALL // one row; each column copies to or from all the others
} MatrixShape;

typedef struct {
    MatrixShape shape;
    bool is_row_receiver;
    LrMetric metric;
    guint column_count, row_count;
    double sum;
} Matrix;

typedef struct {
    const char *version;
    char testcase[MAX_NAME_BYTES];
    char last_word[MAX_NAME_BYTES]; // the host name, if the list of devices follows
    Matrix matrix;
    bool is_in_matrix;
    bool is_result_pending; // `testcase` has started, and has printed no result
    LrJsonDocument document;
} State;

static bool is_version_at_least(const State *state, const char *version)
{
    return state->version && strverscmp(state->version, version) >= 0;
}

static void set_version(LrInvocationState *invocation, const char *text)
{
    State *state = invocation->state;
    LrCell version = lr_cell_parse_first(text + (*text == 'v'));
    state->version = lr_cell_intern(&version, false);
    if (state->version)
        lr_table_add_version(invocation->table, LR_TOOL_NVBANDWIDTH, state->version);
}

// "0: NVIDIA H100 80GB HBM3 (00000000:18:00)", in JSON followed by ": (host)".
static bool parse_device(LrInvocationState *invocation, const char *text, const char *host)
{
    g_autoptr(GMatchInfo) match = nullptr;
    g_autoptr(GRegex) regex = g_regex_new(
        "^(\\d+): (.+?)(?: \\(([[:xdigit:]]+:[[:xdigit:]:.]+)\\))?(?:: \\((.*)\\))?\\s*$",
        G_REGEX_RAW, 0, nullptr);
    if (!g_regex_match(regex, text, 0, &match))
        return false;
    LrLoggedGpu *gpu =
        lr_table_get_or_add_gpu(invocation->table, g_ascii_strtoull(text, nullptr, 10));
    if (!gpu)
        return false;
    const char **fields[] = {&gpu->model, &gpu->address, &gpu->host};
    for (guint i = 0; i < G_N_ELEMENTS(fields); i++) {
        g_autofree char *group = g_match_info_fetch(match, (gint)i + 2);
        g_autofree char *excerpt = lr_format_excerpt(group ?: "");
        *fields[i] = *excerpt ? lr_intern_string(excerpt) : nullptr;
    }
    // "00000000:18:00" as sysfs and lspci spell it.
    if (gpu->address && strlen(gpu->address) == strlen("00000000:18:00")) {
        g_autofree char *address = g_strconcat(gpu->address + strlen("0000"), ".0", nullptr);
        gpu->address = lr_intern_string(address);
    }
    gpu->host = gpu->host ?: lr_intern_string(host);
    if (!invocation->table->dims.value[LR_DIM_GPU])
        lr_table_set_dim(invocation->table, LR_DIM_GPU, gpu->model);
    if (gpu->host && !invocation->table->hosts->len)
        g_ptr_array_add(invocation->table->hosts, (gpointer)gpu->host);
    return true;
}

static MatrixShape get_shape(const char *description)
{
    if (strstr(description, "CPU(row)"))
        return SHAPE_HOST;
    if (strstr(description, "GPU(row"))
        return SHAPE_PEERS;
    return strstr(description, "local") ? SHAPE_LOCAL : SHAPE_COLUMN_AND_ALL;
}

static LrCopyPaths get_evaluated_paths(const Matrix *matrix, const char *testcase,
                                       const char *description)
{
    if (matrix->metric != LR_METRIC_BANDWIDTH || matrix->shape == SHAPE_COLUMN_AND_ALL)
        return LR_PATH_NONE;
    if (matrix->shape == SHAPE_LOCAL)
        return LR_PATH_LOCAL;
    bool is_bidirectional = strstr(description, "<->") != nullptr;
    // Kernels reach two thirds of the copy engines' rate from host memory on healthy nodes.
    LrCopyPaths unshared =
        !is_bidirectional && strstr(description, " CE ") ? LR_PATH_UNSHARED : LR_PATH_NONE;
    if (matrix->shape == SHAPE_PEERS)
        return LR_PATH_PEER | unshared;
    // Concurrent copies share the host's memory and PCIe switches unevenly.
    if (is_bidirectional || strstr(testcase, "all_"))
        return LR_PATH_NONE;
    return LR_PATH_FROM_HOST | LR_PATH_TO_HOST | unshared;
}

// `part` distinguishes the three matrices of a bidirectional test: "read1", "total"; or null.
static void begin_matrix(LrInvocationState *invocation, const char *description, const char *part)
{
    State *state = invocation->state;
    const char *testcase = *state->testcase ? state->testcase : "memcpy";
    Matrix *matrix = &state->matrix;
    *matrix = (Matrix){
        .shape = get_shape(description),
        .metric = strstr(description, "(ns)") ? LR_METRIC_LATENCY : LR_METRIC_BANDWIDTH,
    };
    if (strstr(description, "<->"))
        matrix->is_row_receiver = strstr(testcase, "to_host") != nullptr;
    else if (matrix->shape == SHAPE_COLUMN_AND_ALL)
        matrix->is_row_receiver = !strstr(testcase, "all_to_one");
    else
        matrix->is_row_receiver = strstr(description, "<-") != nullptr;
    g_autofree char *operation = g_strjoin("_", testcase, part, nullptr);
    lr_dims_set(&invocation->dims, LR_DIM_OPERATION, operation);
    bool counts_both = g_str_has_prefix(testcase, "device_local_copy") &&
                       is_version_at_least(state, READ_WRITE_VERSION);
    lr_dims_set(&invocation->dims, LR_DIM_BANDWIDTH_BASIS, counts_both ? "read_write" : nullptr);
    lr_table_set_evaluated_paths(invocation->table, operation,
                                 get_evaluated_paths(matrix, testcase, description));
}

static bool store_row(LrInvocationState *invocation, const LrCell *cells, guint count)
{
    Matrix *matrix = &((State *)invocation->state)->matrix;
    double scale = matrix->metric == LR_METRIC_LATENCY ? 1e-3 : 1;
    for (guint column = 0; column < count; column++) {
        const char *column_name = lr_intern_device_name("gpu", column), *row_name = column_name;
        if (matrix->shape == SHAPE_COLUMN_AND_ALL)
            row_name = lr_intern_string("all");
        else if (matrix->shape != SHAPE_LOCAL)
            row_name = lr_intern_device_name(matrix->shape == SHAPE_HOST ? "cpu" : "gpu",
                                             matrix->row_count);
        if (!lr_store_matrix_cell(
                invocation, matrix->metric, matrix->is_row_receiver ? column_name : row_name,
                matrix->is_row_receiver ? row_name : column_name, &cells[column], scale))
            return false;
        matrix->sum += lr_cell_is_number(&cells[column]) ? cells[column].number : 0;
    }
    matrix->row_count++;
    lr_row_increment_count(invocation);
    return true;
}

static guint count_expected_rows(const Matrix *matrix)
{
    return matrix->shape == SHAPE_PEERS ? matrix->column_count : 1;
}

static void add_check_finding(LrInvocationState *invocation, const LrFindingType *type,
                              const char *testcase, const char *detail, guint64 line)
{
    g_autofree char *excerpt = detail && *detail ? lr_format_excerpt(detail) : nullptr;
    lr_table_add_finding(invocation->table, type,
                         LR_VALUES(LR_TEXT("check", *testcase ? testcase : LR_TOOL_NVBANDWIDTH),
                                   LR_TEXT("detail", excerpt), LR_LINE(line)));
}

// `printed_sum` is NAN if the log has none.
static void end_matrix(LrInvocationState *invocation, double printed_sum, guint64 line)
{
    State *state = invocation->state;
    const Matrix *matrix = &state->matrix;
    const char *operation = invocation->dims.value[LR_DIM_OPERATION];
    double rounding = 0.0051 * (matrix->row_count * matrix->column_count + 1) + 1e-5 * matrix->sum;
    if (matrix->row_count < count_expected_rows(matrix))
        lr_table_escalate_status(
            invocation->table, LR_STATUS_TRUNCATED, line, "", LR_FINDING(matrix_incomplete),
            LR_VALUES(LR_TEXT("operation", operation), LR_INTEGER("measured", matrix->row_count),
                      LR_INTEGER("expected", count_expected_rows(matrix))));
    else if (fabs(printed_sum - matrix->sum) > rounding)
        lr_table_add_finding(invocation->table, LR_FINDING(matrix_sum_mismatch),
                             LR_VALUES(LR_TEXT("operation", operation),
                                       LR_NUMBER("measured", matrix->sum, nullptr),
                                       LR_NUMBER("expected", printed_sum, nullptr), LR_LINE(line)));
    else if (matrix->sum == 0)
        add_check_finding(invocation, LR_FINDING(gpu_check_skipped), operation,
                          "its matrix has no measurement", line);
    state->is_in_matrix = false;
}

// Every GPU can copy to its host, and GPUs with NVLink to each other. Other tests need features of
// particular generations.
static bool is_supported(const LrTable *table, const char *testcase)
{
    // Version 0.6 does not name a waived test; it waives only those between GPUs.
    bool is_common =
        !*testcase || g_str_has_suffix(testcase, "_ce") || g_str_has_suffix(testcase, "_sm");
    if (!is_common || g_str_has_prefix(testcase, "multinode"))
        return false;
    if (strstr(testcase, "host") || strstr(testcase, "local") || !table->dims.value[LR_DIM_GPU])
        return true;
    const LrGpuSpec *spec = lr_gpu_spec_find(table->dims.value[LR_DIM_GPU]);
    return spec && spec->topology != LR_GPU_PCIE && table->devices->gpus->len > 1;
}

static void add_waiver(LrInvocationState *invocation, const char *testcase, const char *reason,
                       guint64 line)
{
    bool is_expected = !is_supported(invocation->table, testcase);
    add_check_finding(
        invocation, is_expected ? LR_FINDING(gpu_check_unsupported) : LR_FINDING(gpu_check_skipped),
        testcase, reason, line);
}

static void set_testcase(State *state, const char *text)
{
    gsize length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_");
    g_strlcpy(state->testcase, text, MIN(length + 1, sizeof state->testcase));
}

static bool is_description(const char *text)
{
    return (strstr(text, "(GB/s)") || strstr(text, "(ns)")) &&
           (strstr(text, "GPU(") || strstr(text, "Gpus"));
}

static bool starts_text(const LrInvocationState *current, const LrLine *line)
{
    if (lr_skip_prefix(line->text, "nvbandwidth Version:"))
        return true;
    // An excerpt starts with a test or a matrix.
    const char *testcase = lr_skip_prefix(line->text, "Running ");
    return !current &&
           (testcase ? strstr(testcase, "_memcpy_") && !strchr(testcase, ' ')
                     : lr_skip_prefix(line->text, "memcpy ") && is_description(line->text));
}

static bool parse_matrix_line(LrInvocationState *invocation, const LrLine *line)
{
    Matrix *matrix = &((State *)invocation->state)->matrix;
    LrCell cells[LR_MAX_GPUS + 1];
    guint count = lr_cells_split(line->text, ' ', cells, G_N_ELEMENTS(cells));
    if (count > G_N_ELEMENTS(cells) || cells[0].type != LR_CELL_INTEGER)
        return false;
    if (!matrix->column_count) {
        matrix->column_count = MIN(count, LR_MAX_GPUS);
        return true;
    }
    // A last cell without a line end may have lost digits.
    const LrCell *last = &cells[count - 1];
    bool is_whole = !line->is_truncated || last->type == LR_CELL_ABSENT ||
                    (last->length > 3 && last->text[last->length - 3] == '.');
    if (is_whole && count == matrix->column_count + 1 && cells[0].integer == matrix->row_count &&
        store_row(invocation, cells + 1, count - 1))
        return true;
    lr_table_add_finding(invocation->table, LR_FINDING(matrix_row_invalid),
                         LR_VALUES(LR_TEXT("operation", invocation->dims.value[LR_DIM_OPERATION]),
                                   LR_LINE(line->number)));
    return true;
}

static char *find_matrix_part(const char *description)
{
    const char *rest = strstr(description, "<-> GPU(column) ");
    LrCell word = lr_cell_parse_first(rest ? rest + strlen("<-> GPU(column) ") : "");
    return g_ascii_isupper(*word.text) ? g_ascii_strdown(word.text, word.length) : nullptr;
}

static void require_result(LrInvocationState *invocation, guint64 line)
{
    State *state = invocation->state;
    if (state->is_result_pending && invocation->table->status == LR_STATUS_OK)
        add_check_finding(invocation, LR_FINDING(gpu_check_skipped), state->testcase,
                          "it started and printed no matrix in GB/s or ns", line);
    state->is_result_pending = false;
}

static bool parse_status_line(LrInvocationState *invocation, const LrLine *line)
{
    State *state = invocation->state;
    const char *text = line->text, *rest;
    const char *colon = strchr(text, ':'), *reason = colon ? lr_skip_prefix(colon, ":") : nullptr;
    if ((rest = lr_skip_prefix(text, "Running "))) {
        require_result(invocation, line->number);
        set_testcase(state, rest);
        state->is_result_pending = strchr(state->testcase, '_') != nullptr;
        invocation->finished = false;
    } else if ((rest = lr_skip_prefix(text, "Waived")) ||
               (rest = lr_skip_prefix(text, "Waiving"))) {
        // A test that had started is waived without its name.
        if (*rest != ':' || invocation->finished)
            set_testcase(state, rest);
        state->is_result_pending = false;
        add_waiver(invocation, state->testcase, reason, line->number);
        invocation->finished = !is_version_at_least(state, TRAILER_VERSION);
    } else if (lr_skip_prefix(text, "Invalid value when checking the pattern") ||
               strstr(text, "pattern mismatch") || strstr(text, "mismatched elements")) {
        lr_table_escalate_status(invocation->table, LR_STATUS_DATA_MISMATCH, line->number, text,
                                 LR_FINDING(data_check_failed),
                                 LR_VALUES(LR_TEXT("line_text", text)));
    } else if (lr_skip_prefix(text, "ERROR") || lr_skip_prefix(text, "Error:") ||
               lr_skip_prefix(text, "Not Found") || strstr(line->full_text, " in expression ") ||
               strstr(text, "sanity check failed")) {
        lr_table_escalate_status(invocation->table, LR_STATUS_FAILED, line->number, line->full_text,
                                 LR_FINDING(run_failed),
                                 LR_VALUES(LR_TEXT("line_text", line->full_text)));
        // The line may also match a signature.
        return false;
    } else {
        return false;
    }
    return true;
}

static bool parse_text_line(LrInvocationState *invocation, const LrLine *line)
{
    State *state = invocation->state;
    const char *text = line->text, *rest;
    invocation->needs_trailer = true;
    if (state->is_in_matrix && g_ascii_isdigit(*text))
        return parse_matrix_line(invocation, line);
    bool is_sum = lr_skip_prefix(text, "SUM ") || lr_skip_prefix(text, "&&&& PERF ");
    if (state->is_in_matrix &&
        (is_sum || is_description(text) || lr_skip_prefix(text, "Running "))) {
        LrCell cells[3];
        bool has_value = *text == 'S' && !line->is_truncated &&
                         lr_cells_split(text, ' ', cells, 3) == 3 && lr_cell_is_number(&cells[2]);
        end_matrix(invocation, has_value ? cells[2].number : NAN, line->number);
    }
    if (is_description(text))
        state->is_result_pending = false;
    if (is_sum) {
        require_result(invocation, line->number);
        invocation->finished = !is_version_at_least(state, TRAILER_VERSION);
    } else if ((rest = lr_skip_prefix(text, "nvbandwidth Version:"))) {
        set_version(invocation, rest);
    } else if (lr_skip_prefix(text, "SUITE_EXECUTION_TIME")) {
        require_result(invocation, line->number);
        invocation->finished = true;
    } else if (is_description(text)) {
        g_autofree char *part = find_matrix_part(text);
        begin_matrix(invocation, text, part);
        state->is_in_matrix = true;
        invocation->finished = false;
    } else if ((rest = lr_skip_prefix(text, "Device "))) {
        return parse_device(invocation, rest, *state->last_word ? state->last_word : nullptr);
    } else if (!parse_status_line(invocation, line)) {
        bool is_word = !text[strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS ".-_")] &&
                       g_ascii_isalnum(*text);
        g_strlcpy(state->last_word, is_word ? text : "", sizeof state->last_word);
        return false;
    }
    return true;
}

// Without any measurement, a run of waived tests has not tested the node.
static void require_measurement(LrInvocationState *invocation)
{
    LrTable *table = invocation->table;
    if (table->row_count || !invocation->finished || !table->findings->len ||
        table->status != LR_STATUS_OK)
        return;
    table->needs_no_rows = true;
    add_check_finding(invocation, LR_FINDING(gpu_check_skipped), "", "no test measured anything",
                      0);
}

static void close_text(LrInvocationState *invocation)
{
    State *state = invocation->state;
    if (state->is_in_matrix) {
        end_matrix(invocation, NAN, invocation->last_line_number);
        // An excerpt, which has no version line, may end with a matrix's last row.
        invocation->finished = !state->version;
    }
    require_measurement(invocation);
}

static bool starts_json(const LrInvocationState *, const LrLine *line)
{
    const char *rest =
        lr_skip_prefix(lr_skip_prefix(line->text, "{") ?: line->text, "\"nvbandwidth\"");
    return rest && (rest = lr_skip_prefix(rest, ":")) && (!*rest || *rest == '{');
}

static bool parse_json_line(LrInvocationState *invocation, const LrLine *line)
{
    return lr_json_document_add_line(&((State *)invocation->state)->document, invocation, line);
}

static bool store_json_row(LrInvocationState *invocation, json_t *row)
{
    LrCell cells[LR_MAX_GPUS];
    guint count = MIN(json_array_size(row), LR_MAX_GPUS);
    for (guint i = 0; i < count; i++) {
        const char *text = json_string_value(json_array_get(row, i)) ?: "";
        cells[i] = lr_cell_parse(text, strlen(text));
    }
    return count == ((State *)invocation->state)->matrix.column_count &&
           store_row(invocation, cells, count);
}

// A bidirectional test appends its three matrices to one list; the sum is that of the last.
static void read_json_matrices(LrInvocationState *invocation, json_t *testcase)
{
    State *state = invocation->state;
    json_t *rows = json_object_get(testcase, "bandwidth_matrix");
    const char *description = lr_json_get_string(testcase, "bandwidth_description") ?: "";
    guint column_count = json_array_size(json_array_get(rows, 0));
    bool has_parts = get_shape(description) == SHAPE_PEERS && column_count &&
                     json_array_size(rows) == 3 * column_count;
    const char *const *parts = strstr(state->testcase, "write")
                                   ? LR_STRV("write1", "write2", "total")
                                   : LR_STRV("read1", "read2", "total");
    guint part_count = has_parts ? 3 : 1, row_count = json_array_size(rows) / part_count;
    for (guint part = 0; part < part_count; part++) {
        begin_matrix(invocation, description, has_parts ? parts[part] : nullptr);
        state->matrix.column_count = column_count;
        for (guint row = 0;
             row < row_count &&
             store_json_row(invocation, json_array_get(rows, part * row_count + row));)
            row++;
        json_t *sum = part + 1 == part_count ? json_object_get(testcase, "sum") : nullptr;
        end_matrix(invocation, json_is_number(sum) ? json_number_value(sum) : NAN, 0);
    }
}

static void read_json_testcase(LrInvocationState *invocation, json_t *testcase)
{
    State *state = invocation->state;
    const char *status = lr_json_get_string(testcase, "status") ?: "no status";
    const char *error = lr_json_get_string(testcase, "error");
    set_testcase(state, lr_json_get_string(testcase, "name") ?: "");
    if (!error && g_str_equal(status, "Waived"))
        add_waiver(invocation, state->testcase, lr_json_get_string(testcase, "waiver_reason"), 0);
    else if (error || !g_str_equal(status, "Passed"))
        add_check_finding(invocation, LR_FINDING(gpu_check_error), state->testcase, error ?: status,
                          0);
    else
        read_json_matrices(invocation, testcase);
}

static void close_json(LrInvocationState *invocation)
{
    g_autoptr(json_t) document =
        lr_json_document_finish(&((State *)invocation->state)->document, invocation);
    json_t *root = json_object_get(document, LR_TOOL_NVBANDWIDTH), *item;
    size_t index;
    set_version(invocation, lr_json_get_string(root, "version") ?: "");
    json_array_foreach (json_object_get(root, "GPU Device list"), index, item)
        parse_device(invocation, json_string_value(item) ?: "",
                     lr_json_get_string(root, "Hostname"));
    json_array_foreach (json_object_get(root, "testcases"), index, item)
        read_json_testcase(invocation, item);
    if (lr_json_get_string(root, "error"))
        add_check_finding(invocation, LR_FINDING(gpu_check_error), "",
                          lr_json_get_string(root, "error"), 0);
    require_measurement(invocation);
}

const LrBenchmarkParser lr_parser_nvbandwidth = {
    .tool = LR_TOOL_NVBANDWIDTH,
    .bandwidth_basis = "payload",
    .state_size = sizeof(State),
    .keywords = LR_STRV("nvbandwidth", "memcpy"),
    .starts_invocation = starts_text,
    .parse_line = parse_text_line,
    .close = close_text,
};

const LrBenchmarkParser lr_parser_nvbandwidth_json = {
    .tool = LR_TOOL_NVBANDWIDTH,
    .bandwidth_basis = "payload",
    .state_size = sizeof(State),
    .keywords = LR_STRV("nvbandwidth"),
    .starts_invocation = starts_json,
    .parse_line = parse_json_line,
    .close = close_json,
};
