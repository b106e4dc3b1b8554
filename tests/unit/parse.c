// Properties of the line cleaner and the readers, on the logs in tests/logs.
#include "parse/parser.h"

#include "parse/cell.h"

#include <math.h>

constexpr int ROUNDS = 300;
#define PICK(choices) (choices)[g_rand_int_range(generator, 0, G_N_ELEMENTS(choices))]

static const char *const debug_hosts[] = {"7gpu-a", "edge2"};
static GRand *generator;

static bool draw_bool(double probability)
{
    return g_rand_double(generator) < probability;
}

static char *load(const char *name)
{
    g_autofree char *path = g_strdup_printf(TESTS_DIRECTORY "/logs/%s.log", name);
    char *text = nullptr;
    g_assert_true(g_file_get_contents(path, &text, nullptr, nullptr));
    return text;
}

// Feeds the bytes in pieces of any length.
static LrParsedLog *parse(const char *bytes, gsize length)
{
    LrParser *parser = lr_parser_new(nullptr);
    for (gsize at = 0, step; at < length; at += step) {
        step = g_rand_int_range(generator, 1, draw_bool(0.5) ? 8 : 2000);
        step = MIN(step, length - at);
        g_autofree char *piece = g_memdup2(bytes + at, step);
        g_assert_true(lr_parser_feed(parser, piece, step, nullptr));
    }
    return lr_parser_finish(parser);
}

// A line for each value and, with `in_full`, its dimensions and each table's status.
static void describe_table(const LrTable *table, bool in_full, GString *out)
{
    if (in_full)
        g_string_append_printf(
            out, "%s, %d unreadable, over %s\n", lr_table_status_to_string(table->status),
            (int)table->unreadable_row_count, table->transport ? table->transport : "?");
    LR_FOREACH (LrSeries, series, table->series)
        for (guint i = 0; i < series->point_count; i++) {
            g_string_append_printf(out, "%s %.0f %.17g", lr_metrics[series->metric].name,
                                   (double)series->sizes[i], series->values[i]);
            for (LrDim dim = 0; in_full && dim < LR_DIM_COUNT; dim++)
                g_string_append_printf(out, " %s",
                                       series->dims->value[dim] ? series->dims->value[dim] : "-");
            g_string_append_c(out, '\n');
        }
}

static char *describe(const char *bytes, gsize length, bool in_full, LrTableStatus *status)
{
    g_autoptr(LrParsedLog) log = parse(bytes, length);
    GString *out = g_string_new("\n");
    LR_FOREACH (LrTable, table, log->tables)
        describe_table(table, in_full, out);
    *status = log->status;
    return g_string_free(out, false);
}

typedef struct {
    GString *prefix;
    const char *tag; // which Open MPI repeats inside a row; or ""
    const char *line_end;
} LineFormat;

static void append_noise(GString *out, const LineFormat *format, const char *host, int lines)
{
    const char *const messages[] = {"INFO Channel 00/0 : 7[3] -> 0[0] via NET/IB/2",
                                    "INFO 8 2 float"};
    for (; lines > 0; lines--)
        g_string_append_printf(out, "%s:41:%d [0] NCCL %s%s%s", host,
                               g_rand_int_range(generator, 1, 2000), PICK(messages),
                               format->line_end, format->prefix->str);
}

static void append_row(GString *out, const char *row, const LineFormat *format)
{
    for (const char *c = row; *c; c++) {
        g_string_append_c(out, *c);
        if (*c == ' ' || (c[1] != ' ' && c[1]) || !draw_bool(0.15))
            continue;
        if (draw_bool(0.5))
            append_noise(out, format, PICK(debug_hosts),
                         g_rand_int_range(generator, 1, draw_bool(0.1) ? 90 : 3));
        else if (draw_bool(0.5))
            g_string_append(out, format->tag);
        else if (c[1] && draw_bool(0.5))
            g_string_append_printf(out, "%s%s", format->line_end, format->prefix->str);
        else
            g_string_append(out, draw_bool(0.5) ? "\033[1;32m" : "\xff\x01");
    }
}

static GString *dress_up(const char *log)
{
    const char *const people[] = {
        "", "", "    ", "> ", "\xef\xbb\xbf", "test (h100)\tRun it\t2026-01-02T03:04:05.1234567Z "};
    const char *const clocks[] = {"",
                                  "",
                                  "2026-01-02T03:04:05.123456789Z ",
                                  "[2026-01-02T03:04:05+01:00] ",
                                  "03:04:05 ",
                                  "Fri Jan  2 03:04:05 2026<stdout>:",
                                  "2026-01-02 03:04:05,678 - INFO - "};
    const char *const hosts[] = {"",
                                 "",
                                 "node-7.lab: ",
                                 "alpha: ",
                                 "[pod/job-launcher-x7/mpi] ",
                                 "worker-1  | ",
                                 "(head, rank=0, pid=41) ",
                                 "x10c0s0b0n0 0: "};
    const char *const ranks[] = {
        "", "", "0: ", "  0: ", "[0] ", "[1,0]<stdout>:", "[prterun-n1-77@1,0]<stdout>: "};
    const char *const line_ends[] = {"\n", "\n", "\r\n", "\r\r\n", "\r", "\033[0m\n"};
    g_autoptr(GString) prefix = g_string_new(PICK(people));
    const char *rank = PICK(ranks);
    g_string_append_printf(prefix, "%s%s%s", PICK(clocks), PICK(hosts), rank);
    LineFormat format = {prefix, *rank == '[' ? rank : "", PICK(line_ends)};

    GString *out = g_string_new(draw_bool(0.3) ? "```text\n" : "");
    g_auto(GStrv) lines = g_strsplit(log, "\n", -1);
    bool has_plain_rows =
        !strstr(log, "Final:") && !strstr(log, "nvbandwidth") && !strchr(log, '"');
    for (char **line = lines; line[1]; line++) {
        g_string_append(out, prefix->str);
        // A row can be parted from a name that starts with a digit only once the name is known.
        for (guint i = 0; line == lines && i < G_N_ELEMENTS(debug_hosts); i++)
            append_noise(out, &format, debug_hosts[i], 1);
        if (has_plain_rows && lr_is_row_start(*line) && !strchr(*line, ':'))
            append_row(out, *line, &format);
        else
            g_string_append(out, *line);
        g_string_append(out, format.line_end);
    }
    return out;
}

static void test_dressing_changes_nothing(gconstpointer name)
{
    g_autofree char *log = load(name);
    LrTableStatus status;
    g_autofree char *clean = describe(log, strlen(log), true, &status);
    g_assert_cmpint(status, ==, LR_STATUS_OK);
    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GString) dressed = dress_up(log);
        g_autofree char *found = describe(dressed->str, dressed->len, true, &status);
        if (!g_str_equal(found, clean))
            g_test_message("%s", dressed->str);
        g_assert_cmpstr(found, ==, clean);
        g_assert_cmpint(status, ==, LR_STATUS_OK);
    }
}

static void assert_cuts_are_honest(const char *log)
{
    LrTableStatus status;
    g_autofree char *whole = describe(log, strlen(log), false, &status);
    const char *trailer =
        strstr(log, "Avg bus") ? strstr(log, "Avg bus") : strstr(log, "average_bus");
    for (gsize length = 0; log[length]; length++) {
        g_autofree char *found = describe(log, length, false, &status);
        g_auto(GStrv) values = g_strsplit(found + 1, "\n", -1);
        for (char **value = values; *value && **value; value++) {
            g_autofree char *line = g_strdup_printf("\n%s\n", *value);
            if (!strstr(whole, line))
                g_error("%s is wrong in: %.*s", *value, (int)length, log);
        }
        if (trailer && log + length <= trailer)
            g_assert_cmpint(status, !=, LR_STATUS_OK);
    }
}

static void test_a_cut_gives_no_wrong_number(gconstpointer name)
{
    g_autofree char *log = load(name);
    assert_cuts_are_honest(log);
    for (int round = 0; round < 3; round++) {
        g_autoptr(GString) dressed = dress_up(log);
        if (dressed->len < 6000)
            assert_cuts_are_honest(dressed->str);
    }
}

static void test_interleaved_hosts_are_told_apart()
{
    const char *const names[] = {"nccl", "osu", "nccl", "nixl", "ucx", "perftest", "ucc"};
    GStrv lines[G_N_ELEMENTS(names)];
    guint next[G_N_ELEMENTS(names)] = {}, left = 0;
    g_autoptr(GString) serial = g_string_new(nullptr);
    for (guint host = 0; host < G_N_ELEMENTS(names); host++) {
        g_autofree char *log = load(names[host]);
        g_string_append(serial, log);
        left += g_strv_length(lines[host] = g_strsplit(log, "\n", -1));
    }
    g_autoptr(GString) mixed = g_string_new(nullptr);
    while (left) {
        guint host = g_rand_int_range(generator, 0, G_N_ELEMENTS(names));
        if (lines[host][next[host]]) {
            g_string_append_printf(mixed, "n%u: %s\n", host, lines[host][next[host]++]);
            left--;
        }
    }
    for (guint host = 0; host < G_N_ELEMENTS(names); host++)
        g_strfreev(lines[host]);

    LrTableStatus status;
    g_autofree char *found = describe(mixed->str, mixed->len, true, &status);
    g_assert_cmpint(status, ==, LR_STATUS_OK);
    g_autoptr(LrParsedLog) apart = parse(serial->str, serial->len);
    gsize length = 1;
    LR_FOREACH (LrTable, table, apart->tables) {
        g_autoptr(GString) one = g_string_new(nullptr);
        describe_table(table, true, one);
        g_assert_nonnull(strstr(found, one->str));
        length += one->len;
    }
    g_assert_cmpuint(strlen(found), ==, length);
}

static void test_debug_lines_give_the_transport_and_warnings()
{
    g_autofree char *text = load("nccl");
    g_autoptr(GString) log = g_string_new(text);
    g_string_replace(
        log, "#\n#    ",
        "n3:1:2 [0] NCCL INFO Using network Socket\n\nn3:1:2 [0] net.cc:9 NCCL WARN no link\n#    ",
        1);
    g_autoptr(LrParsedLog) parsed = parse(log->str, log->len);
    const LrTable *table = parsed->tables->pdata[0];
    g_assert_cmpint(table->status, ==, LR_STATUS_OK);
    g_assert_cmpstr(table->transport, ==, "Socket");
    g_assert_true(g_str_has_suffix(((LrParseDiagnostic *)table->diagnostics->pdata[0])->text,
                                   "WARN no link"));
    g_assert_cmpstr(table->hosts->pdata[1], ==, "edge2");
    g_assert_cmpstr(g_environ_getenv(table->versions, "nccl"), ==, "2.28.7");
}

static void test_numbers_round_as_strtod_does()
{
    for (int round = 0; round < 100000; round++) {
        char text[64];
        g_snprintf(text, sizeof text, "%.*f", g_rand_int_range(generator, 0, 9),
                   pow(10, g_rand_double_range(generator, -3, 12)));
        g_assert_cmpfloat(lr_cell_parse_first(text).number, ==, g_ascii_strtod(text, nullptr));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    generator = g_rand_new_with_seed(1);
    const char *const names[] = {
        "nccl",     "nccl_json",   "rccl_records",     "osu",           "nixl", "ucc", "ucx",
        "perftest", "nvbandwidth", "nvbandwidth_json", "transferbench", "rvs",  "dcgm"};
    for (guint i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *dressed = g_strconcat("/parse/dressed/", names[i], nullptr);
        g_autofree char *cut = g_strconcat("/parse/cut/", names[i], nullptr);
        g_test_add_data_func(dressed, names[i], test_dressing_changes_nothing);
        g_test_add_data_func(cut, names[i], test_a_cut_gives_no_wrong_number);
    }
    g_test_add_func("/parse/interleaved", test_interleaved_hosts_are_told_apart);
    g_test_add_func("/parse/debug", test_debug_lines_give_the_transport_and_warnings);
    g_test_add_func("/parse/numbers", test_numbers_round_as_strtod_does);
    int status = g_test_run();
    g_rand_free(generator);
    return status;
}
