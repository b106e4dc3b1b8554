// The state of a fabric stage: the results of its launches so far, and from them the next ones.
// `validate` and `report` both build it from the recorded tests, and so agree.
#pragma once

#include "isolation/fabric/quarantine.h"
#include "isolation/fabric/rail.h"

// One launch to start.
typedef struct {
    GArray *nodes; // guint, ascending
    // Each a GArray of pairs of `nodes` (guint, two by two). null follows the schedule of the
    // whole stage from `first_round`, without the nodes that are absent.
    GPtrArray *rounds;
    guint first_round;
} LrLaunchPlan;

typedef struct {
    const LrValidationSpec *validation;
    const char *stage;
    LrFabricLayout *layout;
    LrFabricCriteria criteria;
    LrQuarantine *quarantine;
    GPtrArray *tests;    // LrTest, borrowed
    GPtrArray *matrices; // LrFabricMatrix, by rail
    // By node and rail: the launches in a row in which the NIC did not carry its rank's traffic.
    guint8 *unconfirmed_counts;

    guint step;             // of the last launch; the launches of one step run concurrently
    guint step_first_round; // of the matrices
    guint round_count, load_round_count;
    guint next_scheduled_round;

    // Aborted launches of several nodes that were not quarantined.
    guint abort_count, hung_pair_abort_count, unexplained_abort_count, setup_failure_count;
    guint last_setup_failure_step; // of any launch; or 0
    const LrTest *last_abort;      // or null
    bool has_misplaced_ranks;
} LrFabricSearch;

// `inventory` may be null.
LrFabricSearch *lr_fabric_search_new(const LrValidationSpec *validation, const LrStageSpec *spec,
                                     const LrInventory *inventory, const GPtrArray *nodes);
void lr_fabric_search_free(LrFabricSearch *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrFabricSearch, lr_fabric_search_free)

// `test` is evaluated, and must outlive the search. Its `stage.round` is its step.
void lr_fabric_search_add_test(LrFabricSearch *search, const LrTest *test);
// The LrLaunchPlan of step `search->step + 1`, on disjoint nodes; none when the search is over.
GPtrArray *lr_fabric_search_plan_step(const LrFabricSearch *search);

// `is_excluded` has an element for each node. It is filled, and must outlive the result.
LrRailAnalysis *lr_fabric_search_analyze_rail(const LrFabricSearch *search, guint rail,
                                              bool *is_excluded);
// True if the probe's traffic repeatedly bypassed that NIC.
bool lr_fabric_search_is_nic_unconfirmed(const LrFabricSearch *search, guint node, guint rail);
// True if so many launches were aborted that no further one with several pairs is tried.
bool lr_fabric_search_has_given_up(const LrFabricSearch *search);
