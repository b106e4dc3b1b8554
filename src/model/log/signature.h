// Log lines with a known cause, and their occurrences in one log.
#pragma once

#include "util/base.h"

// In order of priority as the explanation of a failed run.
typedef enum {
    LR_SIGNATURE_DEFECT,      // fails even a run that completes
    LR_SIGNATURE_ERROR,       // a root cause
    LR_SIGNATURE_SYMPTOM,     // the cause only if the log has no root cause
    LR_SIGNATURE_CONSEQUENCE, // follows from another rank's failure
    LR_SIGNATURE_SLOWDOWN,    // explains low bandwidth, and never a crash
    LR_SIGNATURE_ADVICE,      // also appears on healthy runs
    LR_SIGNATURE_CONTEXT,     // never reported: qualifies another signature
} LrSignatureRole;

typedef enum {
    LR_LOCATION_UNKNOWN,
    LR_LOCATION_NODE, // the host that printed the line
    LR_LOCATION_PEER,
    LR_LOCATION_FABRIC,
    LR_LOCATION_SETUP, // the job's environment, container or build
} LrFaultLocation;

// The runs in which a signature means something.
typedef enum {
    LR_APPLIES_ALWAYS,
    LR_APPLIES_BETWEEN_NODES,
    LR_APPLIES_TO_LINKED_GPUS,    // whose model has NVLink or xGMI
    LR_APPLIES_TO_GPUDIRECT_GPUS, // the same models, between nodes
} LrSignatureScope;

typedef struct {
    const char *code; // of its finding
    LrSignatureRole role;
    LrFaultLocation location;
    const char *literal; // at least four bytes that the line contains
    // A regular expression that must match too; or null. It may capture the named groups `peer`,
    // `device`, `status` and `detail`.
    const char *pattern;
    // Templates of lower-case clauses. Besides the groups they may use `reporter`, the hosts that
    // printed the line, `status_name`, and `related`, the detail of that signature.
    const char *cause, *action;
    LrSignatureScope scope;
    const char *unless;    // the codes, separated by spaces, that cancel it on the same host
    const char *related;   // the code of a signature that adds a detail or the devices
    const char *variables; // the NCCL variables that can cause it, separated by spaces
} LrLogSignature;

// The first row that matches a line applies. Ends with a null code.
extern const LrLogSignature lr_log_signatures[];

// The code of NCCL's own hints, which are appended to the error that they follow.
#define LR_SIGNATURE_HINT "nccl_hint"

typedef struct {
    const LrLogSignature *signature;
    guint64 line;
    char *host, *peer, *device, *detail; // each may be null
    int status;                          // of a work completion; -1 if the line has none
} LrSignatureMatch;

void lr_signature_match_free(LrSignatureMatch *match);

// "node", "peer", "fabric", "setup"; null when unknown.
const char *lr_fault_location_to_string(LrFaultLocation location);

// "transport retry count exceeded" for 12; null for a number that is not an ibv_wc_status.
const char *lr_completion_status_to_string(int status);
