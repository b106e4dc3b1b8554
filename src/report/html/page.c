// Assembles report.html from its sections, their data, and the bundle of web/.
#include "report/html/sections.h"
#include "report/renderers.h"

#include <nettle/sha2.h>

// In page order, after the verdict.
static const LrHtmlSection *const sections[] = {
    &lr_html_fleet_section,   &lr_html_timeline_section,  &lr_html_gpu_matrices_section,
    &lr_html_history_section, &lr_html_scaling_section,   &lr_html_comparisons_section,
    &lr_html_summary_section, &lr_html_inventory_section, &lr_html_environment_section,
    &lr_html_reports_section,
};

// Runs before the body is parsed, so that what the main script would hide is never laid out.
static const char early_script[] = "document.documentElement.className=\"js\"";

// cmake/Page.cmake bundles these two from web/.
static const char script[] = {
#embed "page.js"
    , 0};
static const char style[] = {
#embed "page.css"
    , 0};

static void write_hash(LrHtmlWriter *page, const char *text)
{
    struct sha256_ctx context;
    guint8 digest[SHA256_DIGEST_SIZE];
    sha256_init(&context);
    sha256_update(&context, strlen(text), (const guint8 *)text);
    sha256_digest(&context, sizeof digest, digest);
    g_autofree char *base64 = g_base64_encode(digest, sizeof digest);
    lr_html_append(page, " 'sha256-%s'", base64);
}

static void write_head(LrHtmlWriter *page, const char *title)
{
    lr_html_append(page,
                   "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
                   "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                   "base-uri 'none'; form-action 'none'; img-src data:; script-src");
    write_hash(page, early_script);
    write_hash(page, script);
    lr_html_append(page, "; style-src");
    write_hash(page, style);
    lr_html_append(page,
                   "\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                   "<meta name=\"generator\" content=\"linerate " LR_VERSION "\">\n"
                   "<link rel=\"icon\" href=\"data:,\">\n<title>%s: %t</title>\n"
                   "<script>%s</script>\n<style>%s</style></head>\n",
                   lr_headlines[page->verdict->headline].title, title, early_script, style);
}

static GPtrArray *list_present_sections(const LrReportView *view)
{
    GPtrArray *present = g_ptr_array_new();
    for (guint i = 0; i < G_N_ELEMENTS(sections); i++)
        if (!sections[i]->is_present || sections[i]->is_present(view))
            g_ptr_array_add(present, (gpointer)sections[i]);
    return present;
}

static void write_header(LrHtmlWriter *page, const char *title, const GPtrArray *present)
{
    lr_html_append(page,
                   "<header><span class=\"brand\">linerate</span><nav aria-label=\"Sections\">");
    LR_FOREACH (const LrHtmlSection, section, present)
        lr_html_append(page, "<a href=\"#%s\">%s</a>", section->id, section->title);
    lr_html_append(page, "</nav></header>\n<main><h1>%t</h1>\n", title);
    lr_html_write_subtitle(page);
    if (page->report->description)
        lr_html_append(page, "<p class=\"lede\">%t</p>\n", page->report->description);
}

static void write_data(LrHtmlWriter *page, const GPtrArray *present)
{
    GString *cache = page->view->page_data;
    if (!cache->len) {
        g_autoptr(json_t) data = json_object();
        LR_FOREACH (const LrHtmlSection, section, present)
            if (section->add_data)
                section->add_data(page, data);
        lr_html_append_data(page, data, cache);
    }
    lr_html_append(page, "<script id=\"data\" type=\"application/json\">%s</script>\n", cache->str);
}

void lr_page_render(const LrReportView *view, const GPtrArray *output_names, GString *out)
{
    g_auto(LrHtmlWriter) page;
    lr_html_writer_init(&page, view, out);
    page.output_names = output_names;
    g_autoptr(GPtrArray) present = list_present_sections(view);
    const char *title = lr_report_get_title(view->report);

    write_head(&page, title);
    lr_html_append(&page, "<body>");
    write_header(&page, title, present);
    lr_html_write_verdict(&page);
    LR_FOREACH (const LrHtmlSection, section, present) {
        lr_html_append(&page, "<section id=\"%s\"><h2>%s</h2>", section->id, section->title);
        section->write(&page);
        lr_html_append(&page, "</section>\n");
    }
    lr_html_append(&page, "</main>\n<footer>Written by linerate " LR_VERSION ". SOL, the speed of "
                          "light, is the target that a test is evaluated against. 1 GB/s is "
                          "10<sup>9</sup> bytes per second.</footer>\n");
    write_data(&page, present);
    lr_html_append(&page, "<script type=\"module\">%s</script>\n</body></html>\n", script);
}
