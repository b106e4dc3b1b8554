#include "execute/case_counts.h"

#include <stdio.h>

void lr_case_counts_clear(LrCaseCounts *cases)
{
    g_free(cases->first_failed);
    g_free(cases->skip_reason);
    *cases = (LrCaseCounts){};
}

// Sets `target` to the first line of `text`, unless it is already set.
static void set_first_line(char **target, const char *text)
{
    if (!*target && text && *text)
        *target = g_strndup(text, MIN(strcspn(text, "\r\n"), 200));
}

static const char *get_string(json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

// After GTEST_SKIP() in a global environment, gtest starts no case and reports all as passed. Only
// their timestamp, the epoch in the local time zone, shows it.
static bool was_never_started(json_t *item)
{
    const char *time = get_string(item, "timestamp");
    return g_str_has_prefix(time, "1970-01-01") || g_str_has_prefix(time, "1969-12-31");
}

static void count_gtest_case(json_t *item, LrCaseCounts *cases)
{
    if (json_array_size(json_object_get(item, "failures")) > 0) {
        g_autofree char *name =
            g_strconcat(get_string(item, "classname"), ".", get_string(item, "name"), nullptr);
        set_first_line(&cases->first_failed, name);
        cases->failed++;
    } else if (g_str_equal(get_string(item, "result"), "SKIPPED")) {
        cases->skipped++;
    } else if (g_str_equal(get_string(item, "status"), "RUN")) {
        if (was_never_started(item))
            cases->skipped++;
        else
            cases->passed++;
    }
}

void lr_case_counts_read_gtest_report(const char *path, LrCaseCounts *cases)
{
    g_autoptr(json_t) report = json_load_file(path, JSON_ALLOW_NUL, nullptr);
    json_t *suites = json_object_get(report, "testsuites"), *suite, *item;
    cases->has_summary = json_is_array(suites);
    size_t i, k;
    json_array_foreach (suites, i, suite)
        json_array_foreach (json_object_get(suite, "testsuite"), k, item)
            count_gtest_case(item, cases);
}

// Finds one of gtest's tags, such as "[ RUN      ] ", which may follow a launcher's prefix. Returns
// the text after it and after its color reset; or null.
static const char *find_tag(const char *line, const char **tag)
{
    const gsize length = strlen("[==========] ");
    for (*tag = line; (*tag = strchr(*tag, '[')); ++*tag) {
        if (!strchr(" =-", (*tag)[1]) || strnlen(*tag, length) < length ||
            (*tag)[length - 2] != ']')
            continue;
        const char *rest = *tag + length;
        return g_str_has_prefix(rest, "\033[m") ? rest + strlen("\033[m") : rest;
    }
    return nullptr;
}

// The N of "N tests"; else 0.
static guint parse_test_count(const char *text)
{
    char *end;
    guint64 count = g_ascii_strtoull(text, &end, 10);
    return g_str_has_prefix(end, " test") ? (guint)MIN(count, 1000000) : 0;
}

void lr_case_counts_read_gtest_log(const char *path, bool has_several_ranks, LrCaseCounts *cases)
{
    FILE *log = fopen(path, "re");
    if (!log)
        return;
    guint started_count = 0, finished_count = 0;
    bool ends_with_summary = true, lists_cases = false, has_started_case = false;
    for (char line[4096]; fgets(line, sizeof line, log);) {
        const char *tag, *rest = find_tag(line, &tag);
        if (!rest) {
            if (started_count == 0 && strstr(line, "tests written using Google Test"))
                cases->printed_help = true;
        } else if (g_str_has_prefix(tag, "[==========]")) {
            ends_with_summary = strstr(rest, " ran.") != nullptr;
            if (g_str_has_prefix(rest, "Running "))
                started_count++;
            if (ends_with_summary)
                finished_count++;
        } else if (g_str_has_prefix(tag, "[ RUN      ]")) {
            ends_with_summary = false;
            has_started_case = true;
        } else if (g_str_has_prefix(rest, "Global test environment set-up.")) {
            lists_cases = true; // unlike --gtest_brief
        } else if (g_str_has_prefix(tag, "[  PASSED  ]")) {
            cases->passed += parse_test_count(rest);
        } else if (g_str_has_prefix(tag, "[  SKIPPED ]")) {
            cases->skipped += parse_test_count(rest);
        } else if (g_str_has_prefix(tag, "[  FAILED  ]")) {
            cases->failed += parse_test_count(rest);
            g_autofree char *name =
                g_strndup(rest, parse_test_count(rest) ? 0 : strcspn(rest, " ,"));
            set_first_line(&cases->first_failed, name);
        }
    }
    fclose(log);
    cases->has_summary = finished_count > 0;
    if (lists_cases && !has_started_case) { // see was_never_started()
        cases->skipped += cases->passed;
        cases->passed = 0;
    }
    // A case may isolate itself in a new gtest process, which exits without a summary.
    cases->is_truncated = has_several_ranks ? started_count > finished_count
                                            : started_count > 0 && !ends_with_summary;
}

bool lr_executable_is_gtest(const char *path)
{
    // A symbol of gtest's shared library, and a string that its static library contains.
    static const char *const markers[] = {"_ZN7testing", "GTEST_SHARD_STATUS_FILE"};
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, nullptr);
    gsize length = file ? g_mapped_file_get_length(file) : 0;
    for (guint i = 0; i < G_N_ELEMENTS(markers) && length > 0; i++)
        if (memmem(g_mapped_file_get_contents(file), length, markers[i], strlen(markers[i])))
            return true;
    return false;
}

typedef struct {
    LrCaseCounts *cases;
    guint total;
    char *name;
    bool has_failure; // the current case, which can have both a failure and an error
} JunitParser;

static const char *find_attribute(const char **names, const char **values, const char *name)
{
    for (; *names; names++, values++)
        if (g_str_equal(*names, name))
            return *values;
    return nullptr;
}

static void on_element([[maybe_unused]] GMarkupParseContext *context, const char *element,
                       const char **names, const char **values, gpointer data,
                       [[maybe_unused]] GError **error)
{
    JunitParser *junit = data;
    if (g_str_equal(element, "testcase")) {
        junit->total++;
        junit->has_failure = false;
        g_free(junit->name);
        junit->name = g_strdup(find_attribute(names, values, "name"));
    } else if (g_str_equal(element, "failure") || g_str_equal(element, "error")) {
        if (!junit->has_failure)
            junit->cases->failed++;
        junit->has_failure = true;
        set_first_line(&junit->cases->first_failed, junit->name);
    } else if (g_str_equal(element, "skipped")) {
        junit->cases->skipped++;
        set_first_line(&junit->cases->skip_reason, find_attribute(names, values, "message"));
    }
}

void lr_case_counts_read_junit(const char *path, LrCaseCounts *cases)
{
    static const GMarkupParser parser = {.start_element = on_element};
    g_autofree char *text = nullptr;
    gsize length;
    if (!g_file_get_contents(path, &text, &length, nullptr))
        return;
    JunitParser junit = {.cases = cases};
    g_autoptr(GMarkupParseContext) context =
        g_markup_parse_context_new(&parser, 0, &junit, nullptr);
    cases->has_summary = g_markup_parse_context_parse(context, text, (gssize)length, nullptr) &&
                         g_markup_parse_context_end_parse(context, nullptr);
    cases->passed = junit.total - MIN(junit.total, cases->failed + cases->skipped);
    g_free(junit.name);
}
