#include "report/formats/terminal.h"

#include "rundir/output_files.h"

constexpr int MAX_CELL_WIDTH = 120;

#define BOLD "1"
#define DIM "2"
#define RED "31"
#define GREEN "32"
#define YELLOW "33"

typedef struct {
    GString *out;
    bool color;
    bool is_speed_checked;
} Terminal;

static void write_text(Terminal *terminal, const char *style, const char *text)
{
    g_autofree char *printable = lr_sanitize_text(text);
    if (style && terminal->color)
        g_string_append_printf(terminal->out, "\033[%sm%s\033[0m", style, printable);
    else
        g_string_append(terminal->out, printable);
}

static void write_line(Terminal *terminal, const char *style, const char *text)
{
    write_text(terminal, style, text);
    g_string_append_c(terminal->out, '\n');
}

// Writes nothing for a null `text`.
static void write_labeled_line(Terminal *terminal, const char *label, const char *text)
{
    if (!text)
        return;
    write_text(terminal, BOLD, label);
    write_line(terminal, nullptr, text);
}

static guint compute_text_width(const char *text)
{
    guint width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        width += !g_unichar_iszerowidth(character) + g_unichar_iswide(character);
    }
    return width;
}

static const char *get_result_style(const Terminal *terminal, const char *result)
{
    if (g_str_equal(result, "passed"))
        return terminal->is_speed_checked ? GREEN : nullptr;
    if (g_str_equal(result, "skipped"))
        return DIM;
    return g_str_equal(result, "failed") || g_str_equal(result, "timeout") ? RED : YELLOW;
}

// A cell above MAX_CELL_WIDTH overflows its column. It is not truncated, because users copy names.
static guint *compute_column_widths(const LrSummaryTable *table)
{
    guint *widths = g_new0(guint, ((GPtrArray *)table->rows->pdata[0])->len);
    LR_FOREACH (GPtrArray, row, table->rows) {
        LR_FOREACH (char, cell, row) {
            g_autofree char *printable = lr_sanitize_text(cell);
            widths[cell_index] =
                MAX(widths[cell_index], MIN(compute_text_width(printable), MAX_CELL_WIDTH));
        }
    }
    return widths;
}

static void write_table(Terminal *terminal, const LrSummaryTable *table)
{
    if (table->title)
        write_line(terminal, BOLD, table->title);
    g_autofree guint *widths = compute_column_widths(table);
    LR_FOREACH (GPtrArray, row, table->rows) {
        int spaces = 0;
        LR_FOREACH (char, cell, row) {
            g_autofree char *printable = lr_sanitize_text(cell);
            int padding = (int)widths[cell_index] - (int)compute_text_width(printable);
            bool is_text = cell_index < table->text_column_count;
            spaces += (cell_index ? 2 : 0) + (is_text ? 0 : padding);
            if (!*cell)
                continue;
            g_string_append_printf(terminal->out, "%*s", MAX(spaces, cell_index ? 2 : 0), "");
            bool is_result = table->has_results && cell_index == 0;
            write_text(terminal,
                       row_index == 0 ? DIM
                       : is_result    ? get_result_style(terminal, cell)
                                      : nullptr,
                       cell);
            spaces = is_text ? padding : 0;
        }
        g_string_append_c(terminal->out, '\n');
    }
    if (table->footnote)
        write_line(terminal, DIM, table->footnote);
    g_string_append_c(terminal->out, '\n');
}

static void write_findings(Terminal *terminal, const LrVerdictSummary *verdict, LrSeverity severity)
{
    const GArray *entries = verdict->findings[severity];
    if (!entries->len)
        return;
    write_line(terminal, BOLD, lr_severity_titles[severity]);
    guint shown = lr_verdict_summary_count_shown(verdict, severity);
    for (guint i = 0; i < shown; i++) {
        const LrFindingGroup *entry = &g_array_index(entries, LrFindingGroup, i);
        g_autofree char *subject = lr_finding_group_format_subject(verdict, entry);
        g_autofree char *line = g_strconcat("  ", subject ? subject : "", subject ? ": " : "",
                                            entry->finding->text, nullptr);
        write_line(terminal, nullptr, line);
        write_labeled_line(terminal, "    Probable cause: ", entry->cause);
        write_labeled_line(terminal, "    Next step: ", entry->action);
    }
    if (shown < entries->len)
        g_string_append_printf(terminal->out, "  and %u more in " LR_PAGE_FILE "\n",
                               entries->len - shown);
}

void lr_terminal_render(const LrReportView *view, bool color, GString *out)
{
    Terminal terminal = {out, color, lr_report_is_speed_checked(view->report)};
    const LrVerdictSummary *verdict = view->verdict;
    LR_FOREACH (LrSummaryTable, table, view->summary_tables)
        write_table(&terminal, table);
    LR_FOREACH (char, message, view->comparison->option_errors)
        write_line(&terminal, YELLOW, message);

    // The verdict follows the tables, so that it is still on the screen beside the prompt.
    static const char *const headline_styles[LR_HEADLINE_COUNT] = {
        [LR_HEADLINE_PASS] = BOLD ";" GREEN,
        [LR_HEADLINE_NO_ERRORS] = BOLD,
        [LR_HEADLINE_INCONCLUSIVE] = BOLD ";" YELLOW,
        [LR_HEADLINE_FAIL] = BOLD ";" RED,
    };
    write_text(&terminal, headline_styles[verdict->headline],
               lr_headlines[verdict->headline].label);
    g_string_append(out, "  ");
    write_line(&terminal, nullptr, verdict->sentence);
    for (LrSeverity severity = 0; severity < LR_SEVERITY_COUNT; severity++)
        write_findings(&terminal, verdict, severity);
    write_labeled_line(&terminal, LR_DRAIN_TITLE ": ", verdict->drain_advice);
    LR_FOREACH (char, note, verdict->notes)
        write_line(&terminal, DIM, note);
}
