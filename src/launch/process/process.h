// Runs a job's process: copies its output to the log, enforces its timeout, and terminates all of
// its descendants at the end.
#pragma once

#include "launch/process/process_spec.h"

#include <gio/gio.h>

// Takes ownership of `spec`. `cancel` may be null.
void lr_process_start(LrProcessSpec *spec, const LrJob *job, GCancellable *cancel,
                      LrJobDoneFunc done, gpointer data);
