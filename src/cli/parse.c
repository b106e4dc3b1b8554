#include "cli/command.h"
#include "input/cvs.h"
#include "input/input_discovery.h"
#include "report/formats/csv.h"
#include "util/format.h"
#include "util/log.h"
#include "util/temp_directory.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

// Above this, a file blocks until all earlier files are printed.
constexpr int MAX_BUFFERED_BYTES = 256 << 10;
constexpr int SUMMARY_DIGITS = 12;

static gboolean summary_only;
static char *operation;

// Files are parsed in parallel, and printed in input order.
typedef struct {
    LrInputList *list;
    GMutex lock;
    GCond turn_passed;
    guint turn;
    guint logs;
    bool any_failed;
    gint stopped; // by an error or a closed pipe
    GError *error;
} Printer;

typedef struct {
    Printer *printer;
    const LrInput *input;
    GString *out, *messages;
    GHashTable *numbers; // of the tables that were drained in part
    guint started_count;
    const char *last_message; // interned; the tables of a file tend to repeat it

    guint64 tables, rows, max_size;
    double peak_bandwidth, min_latency;
    LrTableStatus status;
    bool failed;
} File;

static void flush_in_order(File *file)
{
    Printer *printer = file->printer;
    g_mutex_lock(&printer->lock);
    while (printer->turn != file->input->index)
        g_cond_wait(&printer->turn_passed, &printer->lock);
    g_mutex_unlock(&printer->lock);
    if (!g_atomic_int_get(&printer->stopped)) {
        if (fwrite(file->out->str, 1, file->out->len, stdout) < file->out->len) {
            // Only this thread's errno has the cause.
            if (errno != EPIPE)
                lr_fail_errno(&printer->error, "cannot write to standard output");
            clearerr(stdout);
            g_atomic_int_set(&printer->stopped, true);
        }
        fputs(file->messages->str, stderr);
    }
    g_string_truncate(file->out, 0);
    g_string_truncate(file->messages, 0);
}

static void add_message(File *file, guint64 line, const char *kind, const char *text)
{
    if (!line && g_strcmp0(text, file->last_message) == 0)
        return;
    if (!line)
        file->last_message = lr_intern_string(text);
    g_autofree char *location = line ? g_strdup_printf(":%" PRIu64, line) : g_strdup("");
    g_autofree char *message =
        g_strdup_printf("%s%s: %s%s", file->input->source, location, kind, text);
    g_autofree char *printable = lr_sanitize_text(message);
    g_string_append_printf(file->messages, "%s\n", printable);
}

static void report_diagnostics(File *file, const LrTable *table)
{
    LR_FOREACH (LrParseDiagnostic, diagnostic, table->diagnostics)
        add_message(file, diagnostic->line,
                    diagnostic->kind == LR_DIAGNOSTIC_UNREADABLE ? "cannot parse row: " : "",
                    diagnostic->text);
    LR_FOREACH (LrFinding, finding, table->findings) {
        add_message(file, finding->line, "", finding->text);
        file->failed |= finding->severity == LR_SEVERITY_FAILURE ||
                        finding->severity == LR_SEVERITY_INCONCLUSIVE;
    }
    if (table->invalid_cell_count + table->unreadable_row_count > 1) {
        g_autofree char *counts =
            lr_format_message("ignored {cell_count:cell} and {row_count:row} of this table",
                              LR_VALUES(LR_INTEGER("cell_count", table->invalid_cell_count),
                                        LR_INTEGER("row_count", table->unreadable_row_count)));
        add_message(file, table->first_line, "", counts);
    }
    file->failed |= table->unreadable_row_count > 0;
    file->status = MAX(file->status, table->status);
}

static void add_to_summary(File *file, const LrTable *table)
{
    file->peak_bandwidth =
        fmax(file->peak_bandwidth, lr_table_compute_best(table, LR_METRIC_BANDWIDTH));
    file->min_latency = fmin(file->min_latency, lr_table_compute_best(table, LR_METRIC_LATENCY));
    LR_FOREACH (LrSeries, series, table->series)
        for (guint i = 0; i < series->point_count; i++) {
            guint64 size = series->sizes[i];
            if (size != LR_NO_SIZE && (file->max_size == LR_NO_SIZE || size > file->max_size))
                file->max_size = size;
        }
}

static void on_table(LrTable *table, bool done, gpointer data)
{
    File *file = data;
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(file->numbers, table));
    number = number ? number : ++file->started_count;
    if (summary_only)
        add_to_summary(file, table);
    else if (!g_atomic_int_get(&file->printer->stopped))
        lr_csv_append_table(&(LrTest){.name = file->input->name, .source = file->input->source},
                            table, number, done, false, file->out);
    if (done) {
        g_hash_table_remove(file->numbers, table);
        file->tables += !table->lacks_heading;
        file->rows += table->row_count;
        report_diagnostics(file, table);
    } else {
        g_hash_table_insert(file->numbers, table, GUINT_TO_POINTER(number));
    }
    if (file->out->len + file->messages->len > MAX_BUFFERED_BYTES)
        flush_in_order(file);
}

static void append_summary(File *file)
{
    lr_csv_append_cell(file->input->source, file->out);
    g_string_append_printf(file->out, ",%" PRIu64 ",%" PRIu64 ",", file->tables, file->rows);
    const double values[] = {file->peak_bandwidth, file->min_latency};
    for (guint i = 0; i < G_N_ELEMENTS(values); i++) {
        if (isfinite(values[i]))
            lr_append_number(file->out, values[i], SUMMARY_DIGITS);
        g_string_append_c(file->out, ',');
    }
    if (file->max_size != LR_NO_SIZE)
        lr_append_integer(file->out, file->max_size);
    g_string_append_printf(file->out, ",%s\n", lr_table_status_to_string(file->status));
}

// Returns false if the file is skipped or cannot be read.
static bool read_file(File *file, LrInput *input)
{
    if (input->kind == LR_INPUT_CVS) {
        g_autoptr(LrReport) report = lr_report_new();
        if (!lr_cvs_read(input->path, input->source, report, &input->error))
            return false;
        LR_FOREACH (LrTest, test, report->tests)
            LR_FOREACH (LrTable, table, test->tables)
                on_table(table, true, file);
        return true;
    }
    lr_input_parse(input, (LrParseHints){.operation = operation, .drain = on_table, .data = file});
    g_autoptr(LrParsedLog) log = g_steal_pointer(&input->log);
    if (log && log->outside)
        report_diagnostics(file, log->outside);
    return log != nullptr;
}

static void print_file(gpointer item, gpointer data)
{
    LrInput *input = item;
    Printer *printer = data;
    g_autoptr(GString) out = g_string_new(nullptr);
    g_autoptr(GString) messages = g_string_new(nullptr);
    g_autoptr(GHashTable) numbers = g_hash_table_new(nullptr, nullptr);
    File file = {printer,
                 input,
                 out,
                 messages,
                 numbers,
                 .max_size = LR_NO_SIZE,
                 .peak_bandwidth = NAN,
                 .min_latency = NAN};
    bool is_log = !g_atomic_int_get(&printer->stopped) && read_file(&file, input);
    if (!is_log) {
        g_string_truncate(out, 0);
        g_string_truncate(messages, 0);
    } else if (summary_only) {
        append_summary(&file);
    }
    flush_in_order(&file);

    g_mutex_lock(&printer->lock);
    printer->logs += is_log;
    printer->any_failed |= is_log && file.failed;
    if (input->error && !printer->error) {
        printer->error = g_steal_pointer(&input->error);
        g_atomic_int_set(&printer->stopped, true);
    } else if (!is_log) {
        lr_input_list_count_skipped(printer->list, input);
    }
    printer->turn++;
    g_cond_broadcast(&printer->turn_passed);
    g_mutex_unlock(&printer->lock);
}

static int run_parse(const char *const *paths, GError **error)
{
    g_autoptr(LrTempDirectory) temp_directory = lr_temp_directory_reserve();
    g_autoptr(LrInputList) list = lr_input_list_discover(
        paths, &(LrInputDiscoveryOptions){temp_directory, nullptr, true}, error);
    if (!list || !lr_operation_check(operation, error))
        return LR_EXIT_ERROR;
    g_autoptr(GString) header = g_string_new(nullptr);
    if (summary_only)
        g_string_append(
            header, "source,tables,rows,peak_bandwidth_gbs,min_latency_us,max_size_bytes,status\n");
    else
        lr_csv_append_header(false, header);
    fputs(header->str, stdout);

    Printer printer = {.list = list};
    lr_input_list_visit(list, print_file, &printer);
    if (printer.error) {
        g_propagate_error(error, printer.error);
        return LR_EXIT_ERROR;
    }
    if (!printer.stopped) {
        LR_FOREACH (LrFinding, finding, list->findings)
            lr_log_message("%s", finding->text);
        if (list->skipped_file_count)
            lr_log_message("skipped %u file%s", list->skipped_file_count,
                           lr_get_plural_suffix(list->skipped_file_count));
        if (!printer.logs)
            lr_log_message("no log of a benchmark was found");
    }
    return printer.logs && !printer.any_failed ? LR_EXIT_PASS : LR_EXIT_FAIL;
}

static const GOptionEntry flags[] = {
    {"summary", 0, 0, LR_SWITCH(summary_only), "A line per file instead of a line per value",
     nullptr},
    {"operation", 0, 0, G_OPTION_ARG_FILENAME, &operation,
     "The collective, for logs that do not name it", "NAME"},
    {},
};

const LrCommand lr_command_parse = {
    .name = "parse",
    .operands = "PATH...",
    .summary = "Print the measurements in logs as CSV",
    .description = "Reads nccl-tests, rccl-tests, OSU, NIXLBench, ucc_perftest, ucx_perftest and "
                   "perftest output from files, directories, archives or standard input (-). What "
                   "cannot be read is reported on standard error. The exit status is 1 when a log "
                   "is truncated, failed or has a data mismatch.",
    .flags = {{"Options", flags}},
    .examples =
        {
            {"Every value of one log", "linerate parse all_reduce.log"},
            {"A line per log in a vendor's archive", "linerate parse --summary logs.tar.gz"},
            {"Straight from the benchmark",
             "mpirun -np 16 all_reduce_perf -b 8 -e 8G -f 2 | linerate parse -"},
        },
    .run = run_parse,
};
