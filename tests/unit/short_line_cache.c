// Skipping short lines changes no result. Fed a byte at a time, the parser cannot skip any.
#include "model/finding.h"
#include "parse/parser.h"

constexpr int ROUNDS = 150;

static void describe_table(const LrTable *table, GString *out)
{
    g_string_append_printf(out, "status %d at %d, %d rows, %d unreadable\n", table->status,
                           (int)table->status_line, (int)table->row_count,
                           (int)table->unreadable_row_count);
    LR_FOREACH (LrFinding, finding, table->findings)
        g_string_append_printf(out, "%s %d\n", finding->code, (int)finding->line);
    LR_FOREACH (LrSeries, series, table->series)
        for (guint i = 0; i < series->point_count; i++)
            g_string_append_printf(out, "%g %g\n", (double)series->sizes[i], series->values[i]);
}

static char *parse_and_describe(const GString *text, gsize step)
{
    LrParser *parser = lr_parser_new(nullptr);
    for (gsize at = 0; at < text->len; at += step)
        g_assert_true(lr_parser_feed(parser, text->str + at, MIN(step, text->len - at), nullptr));
    g_autoptr(LrParsedLog) log = lr_parser_finish(parser);
    GString *out = g_string_new(log->is_recognized ? "recognized\n" : "");
    LR_FOREACH (LrTable, table, log->tables)
        describe_table(table, out);
    if (log->outside)
        describe_table(log->outside, out);
    return g_string_free(out, false);
}

static void assert_same_result(const GString *text, gsize step)
{
    g_autofree char *expected = parse_and_describe(text, 1);
    g_autofree char *actual = parse_and_describe(text, step);
    g_assert_cmpstr(actual, ==, expected);
}

// Each 9 is replaced by a random digit.
static void append_noise(GString *out, GRand *random, const char *terminator)
{
    static const char *const templates[] = {
        "",         " ",         "#",    "a", "step 99", "9",        "9 9.9", "9999 9.99",
        "9: 9 9.9", "n9: 9 9.9", " N/A", "}", "{",       "Final: 9", "---",   "Killed 9"};
    const char *first = templates[g_rand_int_range(random, 0, G_N_ELEMENTS(templates))];
    const char *second = templates[g_rand_int_range(random, 0, G_N_ELEMENTS(templates))];
    for (int count = g_rand_int_range(random, 1, 8); count > 0; count--) {
        for (const char *c = g_rand_boolean(random) ? first : second; *c; c++)
            g_string_append_c(out, *c == '9' ? (char)g_rand_int_range(random, '0', '9' + 1) : *c);
        g_string_append(out, terminator);
    }
}

static void test_skipping_changes_no_result(gconstpointer path)
{
    g_autofree char *content = nullptr;
    g_assert_true(g_file_get_contents(path, &content, nullptr, nullptr));
    g_auto(GStrv) lines = g_strsplit(content, "\n", -1);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < ROUNDS; round++) {
        const char *terminator = LR_STRV("\n", "\r\n", "\r")[round % 3];
        g_autoptr(GString) text = g_string_new(nullptr);
        for (char **line = lines; *line; line++) {
            if (g_rand_double(random) < 0.15)
                append_noise(text, random, terminator);
            g_string_append_printf(text, "%s%s", *line, terminator);
        }
        assert_same_result(text, round % 2 ? text->len : 97);
    }
}

// Enough lines to start the keyword filter, and to keep the next line away from the end of the
// text.
static void append_long_noise(GString *out, const char *terminator)
{
    for (int i = 0; i < 70; i++)
        g_string_append_printf(out, "%c%c%s", 'a' + i % 26, 'a' + i / 26, terminator);
}

// Each line of the log follows much noise: once in the whole log, and once as an excerpt.
static void test_keyword_filter_changes_no_result(gconstpointer path)
{
    g_autofree char *content = nullptr;
    g_assert_true(g_file_get_contents(path, &content, nullptr, nullptr));
    // Padding is a keyword, and would hide a missing one.
    g_autoptr(GRegex) padding = g_regex_new(" {3,}", 0, 0, nullptr);
    g_autofree char *unpadded = g_regex_replace_literal(padding, content, -1, 0, "  ", 0, nullptr);
    g_auto(GStrv) lines = g_strsplit(unpadded, "\n", -1);
    g_autoptr(GString) whole = g_string_new(nullptr);
    for (guint i = 0; lines[i]; i++) {
        const char *terminator = LR_STRV("\n", "\r\n", "\r")[i % 3];
        g_autoptr(GString) excerpt = g_string_new(nullptr);
        append_long_noise(excerpt, terminator);
        g_string_append_printf(excerpt, "%s%s", lines[i], terminator);
        append_long_noise(excerpt, terminator);
        assert_same_result(excerpt, excerpt->len);
        g_string_append(whole, excerpt->str);
    }
    assert_same_result(whole, whole->len);
}

static void test_keyword_formed_by_sanitizing_is_found()
{
    for (const char *const *gap = LR_STRV("\u00a0", "\u200b ", "\xff ", "\033[0m "); *gap; gap++) {
        g_autoptr(GString) text = g_string_new(nullptr);
        append_long_noise(text, "\n");
        g_string_append_printf(text, "\u00e9t\u00e9\n# OSU%sMPI Latency%sTest\n", *gap, *gap);
        append_long_noise(text, "\n");
        g_autofree char *result = parse_and_describe(text, text->len);
        g_assert_true(g_str_has_prefix(result, "recognized"));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/keyword_filter/sanitizing", test_keyword_formed_by_sanitizing_is_found);
    g_autoptr(GDir) logs = g_dir_open(TESTS_DIRECTORY "/logs", 0, nullptr);
    for (const char *name; (name = g_dir_read_name(logs));) {
        if (!g_str_has_suffix(name, ".log"))
            continue;
        g_autofree char *path = g_strconcat(TESTS_DIRECTORY "/logs/", name, nullptr);
        g_autofree char *cache_test = g_strconcat("/short_line_cache/", name, nullptr);
        g_autofree char *filter_test = g_strconcat("/keyword_filter/", name, nullptr);
        g_test_add_data_func_full(cache_test, g_strdup(path), test_skipping_changes_no_result,
                                  g_free);
        g_test_add_data_func_full(filter_test, g_strdup(path),
                                  test_keyword_filter_changes_no_result, g_free);
    }
    return g_test_run();
}
