// Where `validate` gets its nodes, and what it does with the verdicts.
#pragma once

#include "config/config.h"
#include "model/fleet.h"

#include <gio/gio.h>

typedef struct {
    const LrConfig *config;
    const char *hosts; // --hosts or the config's, which restrict a scheduler's nodes; or null
    bool resumed;      // `hosts` are then the nodes that the run started with
    const char *partition;
    const char *reservation;
    bool quarantine;     // --drain
    bool undrain;        // --undrain
    int max_quarantined; // --max-drain; negative for the default
    bool dry_run;        // print why each node is selected or not, and change nothing
    bool is_read_only; // for `inventory`: select nodes whether or not they are due; publish nothing
    GStrv sysroots;    // for lr_provider_local; or null
} LrNodeProviderOptions;

typedef struct LrNodeProvider LrNodeProvider;

typedef struct {
    const char *launcher; // null for the config's, or the default
    guint jobs;           // concurrent launches without --jobs; 0 for the default
    // Selects the nodes and acquires them.
    LrNodeProvider *(*open)(const LrNodeProviderOptions *options, GError **error);
    // Or null. Called once the run directory exists and signals are caught, before any test.
    bool (*begin)(LrNodeProvider *provider, const char *directory, GError **error);
    // Or null. Publishes the verdicts: drains, labels. Not called for an interrupted run.
    bool (*publish)(LrNodeProvider *provider, const LrFleet *fleet, GError **error);
    // Releases the nodes.
    void (*close)(LrNodeProvider *provider);
} LrNodeProviderType;

// The first member of each provider's own state, which also owns these.
struct LrNodeProvider {
    const LrNodeProviderType *type;
    GStrv nodes;
    GHashTable *switches; // node -> switch, if the provider knows them; or null
    GStrv excluded;       // "node=reason" for each unavailable node in --hosts; or null
    char *job_id;         // an allocation that the provider created, for the launcher; or null
    char *nothing_to_do;  // why testing nothing is not an error, such as too few due nodes; or null
    // Cancelled when the nodes are no longer held; or null. `publish` then fails.
    GCancellable *revoked;
};

extern const LrNodeProviderType lr_provider_local, lr_provider_hosts, lr_provider_slurm,
    lr_provider_kubernetes;

// How many of `fleet_size` nodes may be drained, tainted or cordoned.
static inline guint lr_provider_get_max_quarantined(const LrNodeProviderOptions *options,
                                                    guint fleet_size)
{
    return options->max_quarantined >= 0 ? (guint)options->max_quarantined
                                         : MAX(1, fleet_size / 10);
}
