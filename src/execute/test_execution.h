// The state machine of one test: setup, launch, rerun and journal entry.
#pragma once

#include "execute/attempt_files.h"
#include "execute/command_plan.h"
#include "model/inventory.h"
#include "rundir/run_writer.h"

// State that all test executions of a run share.
typedef struct {
    LrRunResources *resources;
    LrImageCache *images;
    LrRunWriter *writer;
    LrSecrets *secrets;
    LrAttemptFiles files;
    GCancellable *cancel;     // cancelled when the run stops
    GError *write_error;      // the first failure to write the run directory
    GError *allocation_error; // how the run lost its Slurm allocation
    bool is_allocation_state_unknown;
    GHashTable *completed_setups; // the LrCommandPlan.setup_key of each ready Python environment
    const LrInventory *inventory; // from which targets are derived; or null
    guint running_count;
    guint launch_count;
} LrExecutionContext;

// `request->position` must be set.
void lr_test_execution_start(LrExecutionContext *context, const LrTestRequest *request,
                             LrTestDoneFunc done, gpointer data);
// The name with its parameters and repeat number, with secrets masked.
char *lr_test_execution_format_title(const LrExecutionContext *context,
                                     const LrPlannedTest *planned);
bool lr_test_execution_should_rerun(const LrExecutionContext *context, const LrPlannedTest *planned,
                                    const LrTest *test);
// What the first attempt would run.
char *lr_test_execution_describe(const LrExecutionContext *context, const LrTestRequest *request);
