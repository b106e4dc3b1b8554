#include "input/cvs.h"

#include "document/diagnostics.h"
#include "document/loader.h"
#include "parse/benchmarks/collective.h"
#include "util/file_reader.h"
#include "util/format.h"
#include "util/json_access.h"

#include <math.h>

static const struct {
    LrMetric metric;
    const char *in_graph, *aggregated;
} fields[] = {
    {LR_METRIC_BANDWIDTH, "bus_bw", "busBw_mean"},
    {LR_METRIC_LATENCY, "time", "time_mean"},
    {LR_METRIC_ALGORITHM_BANDWIDTH, "alg_bw", "algBw_mean"},
};

typedef struct {
    const char *path, *source;
    LrReport *report;
    LrDiagnostics *diagnostics;
} Reader;

bool lr_cvs_is_result(const char *head, gsize length)
{
    if (!memmem(head, length, "\"bus_bw\"", 8) && !memmem(head, length, "\"busBw_mean\"", 12))
        return false;
    g_autofree char *text = g_strndup(head, length);
    // CVS's configs contain thresholds of the same shape, under "results".
    return !strstr(text, "\"results\"") &&
           g_regex_match_simple("^(\xef\xbb\xbf)?\\s*(\\[.*\"busBw_mean\"|\\{.*\"\\d+\"\\s*:\\s*\\{"
                                "[^{}]*\"bus_bw\")",
                                text, G_REGEX_RAW | G_REGEX_DOTALL, 0);
}

static LrTest *add_test(Reader *reader, const char *name, const char *collective)
{
    LrTest *test = lr_test_new(nullptr, name);
    test->source = g_strdup(reader->source);
    test->log = lr_file_new(LR_FILE_LOG, reader->path, nullptr);
    LrTable *table = lr_table_new();
    lr_table_set_dim(table, LR_DIM_TOOL, LR_TOOL_RCCL);
    lr_table_set_dim(
        table, LR_DIM_OPERATION,
        lr_collective_normalize_name(&(LrCell){.text = collective, .length = strlen(collective)}));
    lr_table_add_finding(table, LR_FINDING(data_not_checked), nullptr);
    g_ptr_array_add(test->tables, table);
    g_ptr_array_add(reader->report->tests, test);
    return test;
}

// CVS's help shows quoted numbers. NAN for anything but a number.
static double parse_number(json_t *value)
{
    g_autoptr(json_t) unquoted =
        json_is_string(value) ? json_loads(json_string_value(value), JSON_DECODE_ANY, nullptr)
                              : json_incref(value);
    return json_is_number(unquoted) ? json_number_value(unquoted) : NAN;
}

static void add_row(Reader *reader, LrTable *table, LrDims dims, guint64 size, json_t *row)
{
    bool is_aggregated = dims.value[LR_DIM_PLACEMENT] != nullptr;
    for (guint i = 0; i < G_N_ELEMENTS(fields); i++) {
        const char *key = is_aggregated ? fields[i].aggregated : fields[i].in_graph;
        bool is_bandwidth = fields[i].metric == LR_METRIC_BANDWIDTH;
        double value = parse_number(json_object_get(row, key));
        lr_dims_set(&dims, LR_DIM_BANDWIDTH_BASIS, is_bandwidth ? "bus" : nullptr);
        if (value >= 0)
            lr_series_add(lr_table_get_or_add_series(table, fields[i].metric, &dims), size, value);
        else if (is_bandwidth || json_object_get(row, key))
            lr_diagnostics_add(reader->diagnostics, row, "", "%s must be a number, 0 or more", key);
    }
}

// After the binary come "VAR=v VAR=v", or "<type>-<gpus>" and perhaps "-ch<channels>".
static void read_series_name(LrTest *test, const char *rest)
{
    if (strchr(rest, '=')) {
        test->parameters = g_strsplit(rest, " ", -1);
        *strchr(test->name, '-') = '\0';
        return;
    }
    g_auto(GStrv) parts = g_strsplit(rest, "-", 3);
    if (g_strv_length(parts) < 2 || !g_ascii_string_to_unsigned(parts[1], 10, 1, G_MAXINT, 0, 0))
        return;
    lr_table_set_dim(test->tables->pdata[0], LR_DIM_DATATYPE, parts[0]);
    lr_table_set_dim(test->tables->pdata[0], LR_DIM_RANKS, parts[1]);
}

static char *format_metadata(json_t *metadata)
{
    g_autoptr(GString) text = g_string_new(nullptr);
    const char *key;
    json_t *value;
    json_object_foreach (metadata, key, value)
        if (json_is_string(value))
            g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", key,
                                   json_string_value(value));
    return text->len ? g_strdup(text->str) : nullptr;
}

static void read_graph_series(Reader *reader, const char *name, json_t *rows, json_t *metadata)
{
    g_auto(GStrv) parts = g_strsplit(name, "-", 2);
    if (!json_is_object(rows) || !*parts) {
        lr_diagnostics_add(reader->diagnostics, rows, "", "expected a named series of sizes");
        return;
    }
    LrTest *test = add_test(reader, name, parts[0]);
    test->description = format_metadata(metadata);
    read_series_name(test, parts[1] ? parts[1] : "");
    LrTable *table = test->tables->pdata[0];
    const char *key;
    json_t *row;
    json_object_foreach (rows, key, row) {
        guint64 size;
        if (lr_parse_size(key, &size))
            add_row(reader, table, table->dims, size, row);
        else
            lr_diagnostics_add(reader->diagnostics, row, "", "'%s' is not a size", key);
        table->row_count++;
    }
    if (!table->row_count)
        lr_table_escalate_status(table, LR_STATUS_NO_DATA, 0, "", LR_FINDING(no_rows), nullptr);
}

static void read_graph(Reader *reader, json_t *root)
{
    json_t *graph = json_object_get(root, "result") ?: root, *rows;
    const char *name;
    json_object_foreach (graph, name, rows)
        if (*name != '_' && !g_str_equal(name, "metadata"))
            read_graph_series(reader, name, rows, json_object_get(root, "metadata"));
}

// The table of the row's collective and topology.
static LrTable *get_or_add_table(Reader *reader, GHashTable *tables, const char *name, json_t *row)
{
    json_int_t ranks = llround(parse_number(json_object_get(row, "ranks")) *
                               fmax(1, parse_number(json_object_get(row, "gpusPerRank"))));
    json_int_t nodes = llround(parse_number(json_object_get(row, "nodes")));
    g_autofree char *key = g_strdup_printf("%s %lld %lld", name, ranks, nodes);
    LrTable *table = g_hash_table_lookup(tables, key);
    if (table)
        return table;
    table = add_test(reader, name, name)->tables->pdata[0];
    if (ranks > 0 && nodes > 0) {
        lr_table_set_integer(table, LR_DIM_RANKS, ranks);
        lr_table_set_integer(table, LR_DIM_NODES, nodes);
    }
    g_hash_table_insert(tables, g_steal_pointer(&key), table);
    return table;
}

static void read_aggregated(Reader *reader, json_t *rows)
{
    g_autoptr(GHashTable) tables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        const char *name = lr_json_get_string(row, "name");
        double size = parse_number(json_object_get(row, "size"));
        if (!name || !(size >= 0 && size < 0x1p63)) {
            lr_diagnostics_add(reader->diagnostics, row, "", "a row needs a name and a size");
            continue;
        }
        LrTable *table = get_or_add_table(reader, tables, name, row);
        json_t *placement = json_object_get(row, "inPlace");
        bool in_place = json_is_true(placement) || parse_number(placement) == 1;
        LrDims dims = table->dims;
        lr_dims_set(&dims, LR_DIM_PLACEMENT, in_place ? "in_place" : "out_of_place");
        lr_dims_set(&dims, LR_DIM_DATATYPE, lr_json_get_string(row, "type"));
        add_row(reader, table, dims, (guint64)size, row);
        table->row_count += !in_place || !table->row_count;
    }
}

static LrDocument *load_document(const char *path, const char *source, GError **error)
{
    g_autoptr(LrFileReader) file_reader = lr_file_reader_open(path, source, nullptr, error);
    g_autoptr(GString) text = g_string_new(nullptr);
    const char *bytes;
    for (gsize length; file_reader && lr_file_reader_read(file_reader, &bytes, &length, error);) {
        g_string_append_len(text, bytes, (gssize)length);
        // lr_document_parse() rejects text above its limit.
        if (!length || text->len > LR_DOCUMENT_MAX_MIB << 20)
            return lr_document_parse(source, text->str, text->len, error);
    }
    return nullptr;
}

bool lr_cvs_read(const char *path, const char *source, LrReport *report, GError **error)
{
    g_autoptr(LrDocument) document = load_document(path, source, error);
    if (!document)
        return false;
    g_autoptr(LrDiagnostics) diagnostics = lr_diagnostics_new(document);
    Reader reader = {path, source, report, diagnostics};
    json_t *root = lr_document_get_root(document);
    if (json_is_array(root))
        read_aggregated(&reader, root);
    else
        read_graph(&reader, root);
    return lr_diagnostics_check(diagnostics, error);
}
