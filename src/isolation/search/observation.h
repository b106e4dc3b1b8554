// One test on a set of nodes, reduced to what fault isolation needs.
#pragma once

#include "model/test.h"

constexpr guint LR_NO_NODE = G_MAXUINT;

typedef enum {
    LR_OBSERVATION_NOT_RUN, // it did not start, so it is not evidence about its nodes
    LR_OBSERVATION_PASSED,
    LR_OBSERVATION_FAILED,
    LR_OBSERVATION_DATA_MISMATCH, // never attributed to chance
} LrObservationResult;

typedef struct {
    LrObservationResult result;
    double bandwidth_gbs;       // NAN if none was measured
    double latency_us;          // the lowest; or NAN
    const char *hardware_class; // interned, common to all its nodes; null if unknown or mixed
    bool has_mixed_hardware;
    bool has_target;           // its speed was evaluated against a target, gate or baseline
    bool is_slow;              // it passed by itself, but is below `slow_threshold_gbs`
    double slow_threshold_gbs; // derived from the other nodes' results
    guint round;               // from 1; 0 in external logs, whose order is unknown
    const LrTest *test;        // or null
    const LrFinding *finding;  // of `test`: why it failed or did not run; or null
    guint faulty_node;         // the node that `finding` names as the cause; or LR_NO_NODE
    bool is_defect;            // `finding` is a hardware error that is never attributed to chance
    guint actual_host_count;   // set only if its ranks ran on fewer than `node_count` hosts
    const char
        *foreign_host; // another node of the stage that ran in place of one of `nodes`; or null
    guint node_count;
    guint nodes[]; // node indexes, ascending
} LrObservation;

// The result is LR_OBSERVATION_NOT_RUN until it is set. Freed with g_free().
LrObservation *lr_observation_new(const guint *nodes, guint node_count, guint round);
// Copies the result of an evaluated `test`: of one `table`, or of all tables if that is null.
void lr_observation_set_from_test(LrObservation *observation, const LrTest *test,
                                  const LrTable *table);
// The host that the log identifies as the cause of a failure; or null.
const char *lr_observation_find_faulty_host(const LrObservation *observation);
// True if it did not pass because of an error that often ends by itself.
bool lr_observation_has_transient_setup_error(const LrObservation *observation);
// A hash key for the node set. It borrows `nodes`.
GBytes *lr_node_set_to_bytes(const guint *nodes, guint node_count);

static inline bool lr_observation_has_passed(const LrObservation *observation)
{
    return observation->result == LR_OBSERVATION_PASSED && !observation->is_slow;
}

static inline bool lr_observation_has_failed(const LrObservation *observation)
{
    return observation->result != LR_OBSERVATION_NOT_RUN && !lr_observation_has_passed(observation);
}

static inline guint lr_observation_get_last_node(const LrObservation *observation)
{
    return observation->nodes[observation->node_count - 1];
}
