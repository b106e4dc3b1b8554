// Adds one fault of a fabric stage to a report, with its finding.
#pragma once

#include "isolation/fabric/layout.h"
#include "model/report.h"

typedef struct {
    const LrFindingType *type; // from model/findings/fleet.h
    LrComponentKind component;
    LrNodeVerdict verdict;
    const char *rail;        // or null
    const char *switch_name; // or null
    GArray *nodes;           // guint
    GArray *partners;        // guint
    GPtrArray *evidence;     // LrTest
    guint failure_count, round;
    double measured_gbs, expected_gbs, threshold_gbs; // each may be NAN
    const char *direction;                            // "send" or "receive" if only that is slow
    const LrFindingType *explanation;                 // or null
    bool has_mismatch;
    // For a fault that is not slow. If null, the detail is the first failure of the evidence.
    const LrFindingType *detail;
} LrFabricFault;

LrFabricFault *lr_fabric_fault_new(const LrFindingType *type, LrComponentKind component,
                                   LrNodeVerdict verdict);
void lr_fabric_fault_free(LrFabricFault *fault);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrFabricFault, lr_fabric_fault_free)

// Keeps the first few distinct tests.
void lr_fabric_fault_add_evidence(LrFabricFault *fault, const LrTest *test);
// Counts a failed cell of `matrix`, and takes its launch as evidence.
void lr_fabric_fault_add_cell(LrFabricFault *fault, const LrFabricMatrix *matrix,
                              const LrFabricCell *cell);
// Keeps the first few distinct nodes.
void lr_fabric_fault_add_partner(LrFabricFault *fault, guint node);

// `if_failed` explains a failed verdict; the others have their own explanations.
const LrFindingType *lr_fabric_select_explanation(LrNodeVerdict verdict,
                                                  const LrFindingType *if_failed);

void lr_fabric_fault_publish(const LrFabricFault *fault, LrReport *report,
                             const LrFabricLayout *layout, const char *stage);
