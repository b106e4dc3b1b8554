// The top of the page: the verdict, and the findings with links to their evidence.
#include "report/html/sections.h"

// Further findings are in the rows of their tests.
constexpr int MAX_LISTED = 100;

static void write_chart_link(LrHtmlWriter *page, const LrSeries *series)
{
    const char *placement = series->dims->value[LR_DIM_PLACEMENT];
    LR_FOREACH (LrComparisonGroup, group, page->comparison->groups) {
        guint charted_count = 0;
        LR_FOREACH (LrComparedRun, run, group->runs) {
            charted_count += run->is_charted;
            if (!run->is_charted ||
                run->dims.value[LR_DIM_OPERATION] != series->dims->value[LR_DIM_OPERATION] ||
                !g_ptr_array_find(run->series, series, nullptr))
                continue;
            lr_html_append(page, " <a class=\"with-js\" href=\"#g%u&amp;g%u.run=%u", group_index,
                           group_index, charted_count - 1);
            lr_html_append(page, "&amp;g%u.placement=%t\">chart</a>", group_index,
                           placement ? placement : LR_PAGE_NO_PLACEMENT);
            return;
        }
    }
}

static void write_finding(LrHtmlWriter *page, const LrFindingGroup *entry)
{
    const LrFinding *finding = entry->finding;
    g_autofree char *subject = lr_finding_group_format_subject(page->verdict, entry);
    lr_html_append(page, "<li>");
    if (subject && entry->test_count == 1)
        lr_html_append(page, "<a class=\"subject\" href=\"#test-%u\">%t</a> ", entry->test_index,
                       subject);
    else if (subject)
        lr_html_append(page, "<a class=\"subject\" href=\"#summary\">%t</a> ", subject);
    lr_html_append(page, "<span class=\"sentence\">%t</span><span class=\"evidence\">",
                   finding->text);

    if (entry->fault_index >= 0)
        lr_html_append(page, " <a href=\"#" LR_PAGE_FAULT_ID "\">evidence</a>", entry->fault_index);
    if (finding->series)
        write_chart_link(page, finding->series);
    const LrFile *log = entry->test ? entry->test->log : nullptr;
    if (log && (finding->line || finding->severity <= LR_SEVERITY_WARNING)) {
        g_autofree char *text = finding->line
                                    ? g_strdup_printf("log, line %" G_GUINT64_FORMAT, finding->line)
                                    : g_strdup("log");
        lr_html_append(page, " %a", log, text);
    }
    lr_html_append(page, "</span>");
    lr_html_write_diagnosis(page, entry->cause, entry->action);
    lr_html_append(page, "</li>\n");
}

static void write_list(LrHtmlWriter *page, const GArray *entries, guint start, guint end)
{
    lr_html_append(page, "<ul>");
    for (guint i = start; i < end; i++)
        write_finding(page, &g_array_index(entries, LrFindingGroup, i));
    lr_html_append(page, "</ul>");
}

static void write_findings(LrHtmlWriter *page, const LrVerdictSummary *verdict, LrSeverity severity)
{
    const GArray *entries = verdict->findings[severity];
    const GPtrArray *notes = verdict->notes;
    bool has_notes = severity == LR_SEVERITY_NOTE && notes->len;
    if (!entries->len && !has_notes)
        return;

    guint shown = lr_verdict_summary_count_shown(verdict, severity);
    lr_html_append(page, "<dt>%s</dt><dd>", lr_severity_titles[severity]);
    if (has_notes)
        LR_FOREACH (char, note, notes)
            lr_html_append(page, "<p>%t</p>", note);
    write_list(page, entries, 0, shown);
    if (shown < entries->len) {
        lr_html_append(page, "<details><summary>%u more</summary>", entries->len - shown);
        write_list(page, entries, shown, MIN(entries->len, MAX_LISTED));
        if (entries->len > MAX_LISTED)
            lr_html_append(page, "<p>The other %u are in the <a href=\"#summary\">summary</a>.</p>",
                           entries->len - MAX_LISTED);
        lr_html_append(page, "</details>");
    }
    lr_html_append(page, "</dd>\n");
}

void lr_html_write_verdict(LrHtmlWriter *page)
{
    const LrVerdictSummary *verdict = page->verdict;
    lr_html_append(
        page,
        "<section id=\"verdict\" class=\"%s\" aria-label=\"Verdict\"><p class=\"headline\">"
        "<strong>%s</strong> <span>%t</span></p>\n<dl>",
        lr_headlines[verdict->headline].css_class, lr_headlines[verdict->headline].title,
        verdict->sentence);
    if (verdict->drain_advice)
        lr_html_append(page,
                       "<dt>" LR_DRAIN_TITLE "</dt><dd id=\"drain\" class=\"long\"><b>%t</b></dd>",
                       verdict->drain_advice);
    write_findings(page, verdict, LR_SEVERITY_FAILURE);
    write_findings(page, verdict, LR_SEVERITY_INCONCLUSIVE);
    lr_html_append(page, "</dl>");
    // Before the findings that do not affect the verdict, which would push it off the first screen.
    lr_html_write_basis(page);
    lr_html_append(page, "<dl>");
    write_findings(page, verdict, LR_SEVERITY_WARNING);
    write_findings(page, verdict, LR_SEVERITY_NOT_EVALUATED);
    write_findings(page, verdict, LR_SEVERITY_NOTE);
    lr_html_append(page, "</dl></section>\n");
}
