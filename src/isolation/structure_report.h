// Adds the faults and findings of a pair matrix's structure to a report.
#pragma once

#include "isolation/degraded_nodes.h"
#include "isolation/fabric_structure.h"
#include "model/report.h"

typedef struct {
    LrReport *report; // its fleet must exist
    const char *stage;
    const char *label;             // "stage fabric on rail mlx5_0"
    const GPtrArray *node_names;   // by node index
    const GPtrArray *switch_names; // by switch index; null without a topology
    const LrPairMatrix *matrix;
    const GPtrArray *evidence; // LrTest for the fault to link to; may be null
} LrStructureReport;

// Each function adds nothing if the report has the same fault, as from another rail. None of them
// sets a node's verdict.

// For `structure->partition_count > 1`. If the split follows the topology, the faults are uplinks.
// `verdict` is failed for a confirmed split, and otherwise undecided. Nodes in a partition without
// a pass are undecided.
void lr_structure_report_add_split(const LrStructureReport *target,
                                   const LrFabricStructure *structure, LrNodeVerdict verdict);
// For a `structure->oversubscription` that is not NAN: a warning, or a fault if it exceeds
// `max_oversubscription`, which is 0 if none is configured.
void lr_structure_report_add_contention(const LrStructureReport *target,
                                        const LrFabricStructure *structure,
                                        double max_oversubscription);
// The node is undecided.
void lr_structure_report_add_degraded(const LrStructureReport *target, const LrDegradedNode *node);
