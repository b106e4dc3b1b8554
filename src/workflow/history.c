#include "workflow/history.h"

#include "history/database.h"
#include "history/history_report.h"
#include "history/trend_analysis.h"
#include "rundir/run_reader.h"
#include "util/format.h"
#include "util/log.h"

#define DEFAULT_OUTPUT_DIRECTORY "linerate-history"

typedef struct {
    LrPipeline *pipeline;
    GPtrArray *records;
} Collection;

static void collect_record(const LrReport *report, const char *path, const char *source,
                           gpointer data)
{
    Collection *collection = data;
    g_ptr_array_add(
        collection->records,
        lr_run_record_new(report, path, source, lr_pipeline_get_secrets(collection->pipeline)));
}

static bool accept_levels(LrHistoryDatabase *database, const char *const *patterns, GError **error)
{
    for (; patterns && *patterns; patterns++) {
        guint series_count;
        if (!lr_history_database_accept(database, *patterns, &series_count, error))
            return false;
        if (!series_count)
            return lr_fail(error, "--accept '%s' matches no test and no host", *patterns);
    }
    return true;
}

static bool write_report(LrPipeline *pipeline, LrHistoryDatabase *database,
                         const char *output_directory, bool *has_passed, GError **error)
{
    LrHistory *history = lr_history_database_load(database, error);
    if (!history)
        return false;
    lr_history_analyze(history);
    g_autoptr(LrReport) report = lr_history_build_report(history);
    *has_passed = lr_report_has_passed(report);
    return lr_pipeline_write(pipeline, report, output_directory, error);
}

bool lr_history_run(const LrHistoryOptions *history_options, const LrPipelineOptions *options,
                    const char *const *paths, bool *has_passed, GError **error)
{
    const char *output_directory = options->output ?: DEFAULT_OUTPUT_DIRECTORY;
    g_autoptr(LrPipeline) pipeline = lr_pipeline_new(options, error);
    g_autoptr(GPtrArray) records =
        g_ptr_array_new_with_free_func((GDestroyNotify)lr_run_record_free);
    if (!pipeline || !lr_run_check_report_output(output_directory, paths, error) ||
        (*paths && !lr_pipeline_evaluate_each(pipeline, paths, output_directory, collect_record,
                                              &(Collection){pipeline, records}, error)))
        return false;

    g_autoptr(LrHistoryDatabase) database =
        lr_history_database_open(history_options->database_path, records->len > 0, error);
    guint added_count = 0;
    if (!database ||
        (records->len && !lr_history_database_add(database, records, &added_count, error)))
        return false;
    if (*paths)
        lr_log_message("Added %u of %u result%s to %s", added_count, records->len,
                       lr_get_plural_suffix(records->len), history_options->database_path);
    if (!accept_levels(database, history_options->accepted, error))
        return false;
    *has_passed = true;
    return history_options->skip_report ||
           write_report(pipeline, database, output_directory, has_passed, error);
}
