// The faults and verdicts that the analysis of one rail yields.
#pragma once

#include "isolation/fabric/faults.h"
#include "isolation/fabric/rail.h"

// What the rails and the quarantine contribute to one node.
typedef struct {
    LrNodeVerdict verdict;
    bool is_explained;    // a fault or finding names it
    bool passed_on_retry; // on some rail
    bool has_reference, lacks_reference;
    double bandwidth_gbs;  // of its slowest rail and direction; or NAN
    GPtrArray *nic_faults; // LrFabricFault: one for each rail on which it is at fault
} LrFabricNodeResult;

typedef struct {
    LrReport *report;
    const LrValidationSpec *validation;
    const LrFabricLayout *layout;
    const char *stage;
    LrFabricNodeResult *nodes;
    guint link_fault_count; // including those past the limit
    bool is_setup_broken;   // a setup fault has been published for the aborted launches
} LrFabricResults;

// Further link faults are only counted.
constexpr guint LR_MAX_LINK_FAULTS = 100;

// Publishes all faults but those of NICs, which may yet turn out to be faults of their nodes.
void lr_fabric_results_add_rail(LrFabricResults *results, const LrRailAnalysis *analysis);
// Also makes the fault's nodes at least as bad as `verdict`.
void lr_fabric_results_publish(LrFabricResults *results, const LrFabricFault *fault,
                               LrNodeVerdict verdict);
