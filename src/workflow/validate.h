// The `validate` command: acquire nodes, run the stages, report, publish verdicts, release nodes.
#pragma once

#include "execute/runner.h"
#include "provider/node_provider.h"
#include "workflow/inventory/recorder.h"
#include "workflow/pipeline.h"

typedef struct {
    const LrRunOptions *run;
    const LrPipelineOptions *pipeline;
    // Null to select it by the launcher, the hosts and the allocation.
    const LrNodeProviderType *provider_type;
    LrNodeProviderOptions provider; // lr_validate() sets its config, hosts and dry_run
    const char *topology_path;      // --topology; or null
    const char *stage_names;        // --stages; or null
    guint partner_count;            // 0 for the config's
    double duration_seconds;        // --duration; or 0
    bool all_pairs;
    bool relative;
    guint max_jobs;                           // 0 for the provider's default
    json_t *resumed_record;                   // `validation` of the run that is resumed; or null
    const LrInventoryOptions *inventory_only; // set for the `inventory` command
} LrValidateOptions;

typedef struct {
    bool passed; // also if the provider had no nodes to test
    int signal;  // that interrupted the run; or 0
} LrValidateResult;

bool lr_validate(const LrValidateOptions *options, LrValidateResult *result, GError **error);
