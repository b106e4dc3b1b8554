// Reads the result directories of NVIDIA CloudAI.
#pragma once

#include "model/report.h"

// true for the directory of one run: <test id>/<iteration>[/<step>].
bool lr_cloudai_is_run(const char *directory);

typedef struct LrCloudAiReader LrCloudAiReader;

LrCloudAiReader *lr_cloudai_reader_new();
void lr_cloudai_reader_free(LrCloudAiReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrCloudAiReader, lr_cloudai_reader_free)

// Appends the run as a test, or as one per task if it has independent NIXLBench tasks. Their
// sources are relative to `directory`.
bool lr_cloudai_reader_add_run(LrCloudAiReader *reader, const char *directory, LrReport *report,
                               GError **error);
// CloudAI records dozens of parameters. Call after the last run to keep only those that differ
// between the runs of a workload.
void lr_cloudai_reader_trim_parameters(LrCloudAiReader *reader);
