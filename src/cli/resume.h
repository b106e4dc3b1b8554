// Records a run's flags in run.json, so that --resume DIR alone restores them.
#pragma once

#include "cli/command.h"

// Call this first. Always sets lr_run_options.flags. With --resume, sets each flag of `command`
// that was not given to its recorded value, resolving a relative path against the directory where
// the run started; `validation`, which may be null, then receives the recorded validation plan. A
// negative integer flag counts as not given.
bool lr_flags_resolve(const LrCommand *command, json_t **validation, GError **error);
