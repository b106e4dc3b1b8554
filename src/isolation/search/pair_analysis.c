#include "isolation/search/pair_analysis.h"

#include <math.h>

static bool has_sample(const LrObservation *observation)
{
    return observation->result != LR_OBSERVATION_NOT_RUN &&
           observation->result != LR_OBSERVATION_DATA_MISMATCH &&
           observation->faulty_node == LR_NO_NODE;
}

static LrPairSample build_sample(const LrObservation *observation)
{
    LrPairOutcome failure = isnan(observation->bandwidth_gbs) ? LR_PAIR_FAILED : LR_PAIR_SLOW;
    return (LrPairSample){
        .nodes = {observation->nodes[0], observation->nodes[1]},
        .bandwidth_gbs = (float)observation->bandwidth_gbs,
        .latency_us = (float)observation->latency_us,
        .round = MIN(observation->round, G_MAXUINT16),
        .outcome = lr_observation_has_passed(observation) ? LR_PAIR_PASSED : failure,
    };
}

// A node that was only paired with other hardware gets a class of its own.
static guint *number_hardware_classes(const GPtrArray *observations, guint node_count)
{
    guint *classes = g_new0(guint, node_count);
    LR_FOREACH (LrObservation, observation, observations)
        if (observation->has_mixed_hardware)
            for (guint side = 0; side < 2; side++)
                classes[observation->nodes[side]] = G_MAXUINT - observation->nodes[side];
    LR_FOREACH (LrObservation, observation, observations)
        if (observation->hardware_class)
            for (guint side = 0; side < 2; side++)
                classes[observation->nodes[side]] =
                    g_quark_from_string(observation->hardware_class);
    return classes;
}

LrPairAnalysis *lr_pair_analysis_new(const GPtrArray *observations, LrPairMatrix settings)
{
    LrPairAnalysis *analysis = g_new0(LrPairAnalysis, 1);
    LrPairSample *samples = g_new(LrPairSample, observations->len);
    analysis->observations = g_ptr_array_new();
    LR_FOREACH (LrObservation, observation, observations)
        if (has_sample(observation)) {
            samples[analysis->observations->len] = build_sample(observation);
            g_ptr_array_add(analysis->observations, observation);
        }
    LrPairMatrix *matrix = &analysis->matrix;
    *matrix = settings;
    matrix->samples = samples;
    matrix->sample_count = analysis->observations->len;
    matrix->hardware_classes = number_hardware_classes(observations, matrix->node_count);
    analysis->structure = lr_fabric_structure_new(matrix);
    analysis->follows_topology = lr_fabric_structure_follows_topology(analysis->structure, matrix);
    analysis->degraded_nodes = lr_degraded_nodes_find(matrix);
    return analysis;
}

void lr_pair_analysis_free(LrPairAnalysis *analysis)
{
    g_array_unref(analysis->degraded_nodes);
    lr_fabric_structure_free(analysis->structure);
    g_ptr_array_unref(analysis->observations);
    g_free((gpointer)analysis->matrix.samples);
    g_free((gpointer)analysis->matrix.hardware_classes);
    g_free(analysis);
}
