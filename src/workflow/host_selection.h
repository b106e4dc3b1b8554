// The hosts that `run` may use, and the config that it runs when it is given none.
#pragma once

#include "execute/runner_options.h"

typedef struct {
    GStrv hosts; // null when there are none
    // They were found as the RCCL test runner finds them, which keeps single ranks local.
    bool are_discovered;
} LrHostSelection;

void lr_host_selection_clear(LrHostSelection *selection);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LrHostSelection, lr_host_selection_clear)

// `config` and `plan` are null for the built-in config, which uses only --hosts or an allocation.
bool lr_host_selection_resolve(const LrRunOptions *options, const LrConfig *config,
                               const LrPlan *plan, LrHostSelection *selection, GError **error);

// Runs each collective of the probe, with one rank per host, or two on a single host.
LrConfig *lr_host_selection_build_probe_config(const LrHostSelection *selection, GError **error);
