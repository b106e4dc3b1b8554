// The single path from inputs or a run directory to a verdict and its report.
#pragma once

#include "config/overrides.h"
#include "report/write.h"

typedef struct {
    char *output;
    char *operation;     // --operation
    char *topology_path; // report's --topology
    char *history_path;  // --history
    LrOverrideOptions overrides;
    GStrv baselines;
    GStrv attachments; // FILE[=TITLE]
    LrViewOptions view;
} LrPipelineOptions;

// Everything that the options name, read and checked before any work starts.
typedef struct LrPipeline LrPipeline;

LrPipeline *lr_pipeline_new(const LrPipelineOptions *options, GError **error);
void lr_pipeline_free(LrPipeline *pipeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrPipeline, lr_pipeline_free)

// For a run to apply to its tests, and so to record.
LrOverrides *lr_pipeline_get_overrides(LrPipeline *pipeline);
// The command's one set of secrets.
LrSecrets *lr_pipeline_get_secrets(LrPipeline *pipeline);
// What --baseline names; or null.
const LrReport *lr_pipeline_get_baseline(const LrPipeline *pipeline);

// Keeps the config's secrets out of the attachments and the report too.
void lr_pipeline_add_secrets(LrPipeline *pipeline, json_t *config);

// Loads and evaluates one iteration of a burn-in, and writes nothing.
LrReport *lr_pipeline_evaluate_iteration(LrPipeline *pipeline, const char *directory,
                                         GError **error);
// Reads a run directory back, evaluates it, writes its report and bundle there, and prints the
// verdict.
LrReport *lr_pipeline_report_run(LrPipeline *pipeline, const char *directory, GError **error);
// The same for the paths given to `report`.
LrReport *lr_pipeline_report_paths(LrPipeline *pipeline, const char *const *paths, bool zip,
                                   GError **error);

typedef void (*LrEvaluatedReportFunc)(const LrReport *report, const char *path, const char *source,
                                      gpointer data);
// Evaluates each log and result directory below `paths` by itself, and writes nothing.
bool lr_pipeline_evaluate_each(LrPipeline *pipeline, const char *const *paths,
                               const char *output_directory, LrEvaluatedReportFunc visit,
                               gpointer data, GError **error);
// Writes a report that needs no evaluation, and prints its verdict.
bool lr_pipeline_write(LrPipeline *pipeline, LrReport *report, const char *output_directory,
                       GError **error);
// Adds the run in `directory` to the file that --history names, if any.
bool lr_pipeline_add_to_history(LrPipeline *pipeline, const LrReport *report, const char *directory,
                                GError **error);
