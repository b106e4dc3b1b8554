// The component, name and finding of a fault candidate.
#pragma once

#include "isolation/stage.h"

typedef struct {
    const LrStage *stage;
    const LrStageSearch *stage_search;
    const LrFaultCandidate *candidate;
    bool is_on_every_rail; // so no single NIC or rail is the cause
} LrFaultContext;

LrComponentKind lr_fault_context_get_component(const LrFaultContext *context);
char *lr_fault_context_format_name(const LrFaultContext *context);
// Its severity is failure.
LrFinding *lr_fault_context_build_finding(const LrFaultContext *context);
