// summary.md
#include "report/renderers.h"

#include "rundir/output_files.h"

typedef struct {
    GString *out;
    const LrSecrets *secrets;
} Document;

// Appends `text` escaped, so that it forms no markup, table cell, link or mention.
static void write_text(Document *document, const char *before, const char *text, const char *after)
{
    g_autofree char *masked = lr_secrets_mask(document->secrets, text);
    g_autofree char *printable = lr_sanitize_text(masked);
    GString *out = g_string_append(document->out, before);
    for (const char *c = printable; *c; c++) {
        bool is_inside_word = c > printable && g_ascii_isalnum(c[-1]) && g_ascii_isalnum(c[1]);
        bool starts_block = c == printable && strchr("+-", *c) && (!c[1] || strchr(" -", c[1]));
        if (*c == '<' || *c == '>' || *c == '&')
            g_string_append(out, *c == '<' ? "&lt;" : *c == '>' ? "&gt;" : "&amp;");
        else if (*c == '@' || (*c == '#' && g_ascii_isdigit(c[1])))
            g_string_append(g_string_append_c(out, *c), "&#8203;"); // escaping does not stop GitHub
        else if (strchr("\\`*[]|~$#", *c) || starts_block || (*c == '_' && !is_inside_word))
            g_string_append_c(g_string_append_c(out, '\\'), *c);
        else
            g_string_append_c(out, *c);
    }
    g_string_append(out, after);
}

static void write_table(Document *document, const LrSummaryTable *table)
{
    if (table->title)
        write_text(document, "\n### ", table->title, "\n");
    g_string_append_c(document->out, '\n');
    LR_FOREACH (GPtrArray, row, table->rows) {
        LR_FOREACH (char, cell, row)
            write_text(document, "| ", cell, " ");
        g_string_append(document->out, "|\n");
        if (row_index > 0)
            continue;
        for (guint i = 0; i < row->len; i++)
            g_string_append(document->out, i < table->text_column_count ? "|---" : "|--:");
        g_string_append(document->out, "|\n");
    }
    if (table->footnote)
        write_text(document, "\n", table->footnote, "\n");
}

static void write_findings(Document *document, const LrVerdictSummary *verdict, LrSeverity severity)
{
    const GArray *entries = verdict->findings[severity];
    if (!entries->len)
        return;
    write_text(document, "\n**", lr_severity_titles[severity], "**\n\n");
    guint shown = lr_verdict_summary_count_shown(verdict, severity);
    for (guint i = 0; i < shown; i++) {
        const LrFindingGroup *entry = &g_array_index(entries, LrFindingGroup, i);
        g_autofree char *subject = lr_finding_group_format_subject(verdict, entry);
        if (subject)
            write_text(document, "- ", subject, ": ");
        write_text(document, subject ? "" : "- ", entry->finding->text, "\n");
        if (entry->cause)
            write_text(document, "  - Probable cause: ", entry->cause, "\n");
        if (entry->action)
            write_text(document, "  - Next step: ", entry->action, "\n");
    }
    if (shown < entries->len)
        g_string_append_printf(document->out, "- and %u more in " LR_PAGE_FILE "\n",
                               entries->len - shown);
}

void lr_markdown_render(const LrReportView *view, GString *out)
{
    Document document = {out, view->secrets};
    const LrVerdictSummary *verdict = view->verdict;
    write_text(&document, "## ", lr_headlines[verdict->headline].label, ": ");
    write_text(&document, "", lr_report_get_title(view->report), "\n");
    write_text(&document, "\n", verdict->sentence, "\n");
    for (LrSeverity severity = 0; severity < LR_SEVERITY_COUNT; severity++)
        write_findings(&document, verdict, severity);
    if (verdict->drain_advice)
        write_text(&document, "\n**" LR_DRAIN_TITLE ":** ", verdict->drain_advice, "\n");
    LR_FOREACH (char, note, verdict->notes)
        write_text(&document, "\n", note, "\n");

    LR_FOREACH (LrSummaryTable, table, view->summary_tables)
        write_table(&document, table);
}
