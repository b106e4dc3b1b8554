// Criteria parsed from their JSON into the structs that evaluation uses.
#pragma once

#include "model/criteria.h"
#include "model/gpu_spec.h"
#include "model/selector.h"
#include "model/table.h"

// `pointer` is a JSON pointer below the level that was checked: "/sol/bandwidth/1".
typedef void (*LrCriteriaErrorFunc)(const char *pointer, const char *message, gpointer data);

typedef enum {
    LR_CRITERION_TARGET,
    LR_CRITERION_LIMIT,
    LR_CRITERION_AVERAGE, // a limit on the printed average
    LR_CRITERION_DIP,
} LrCriterionKind;

// Which tests must have a measurement that a criterion matches.
typedef enum {
    LR_COVERAGE_SOME_TEST,
    LR_COVERAGE_EACH_TEST,
    LR_COVERAGE_NONE,
} LrCoverageRequirement;

// One entry of a `sol` list, of `limits` or of `dips`.
typedef struct {
    LrCriterionKind kind;
    LrMetric metric;
    LrSelector selector;
    double value;           // of a target
    double min, above, max; // of a limit; NAN when absent
    double margin;
    GArray *sizes;           // of a dip: guint64, ascending; or null
    bool compares_with_peak; // of a dip: with the best of all smaller sizes, not the previous one
    LrCoverageRequirement coverage;
    json_t *source; // the entry itself
} LrCriterion;

typedef enum {
    LR_ALGORITHM_UNKNOWN,
    LR_ALGORITHM_RING,
    LR_ALGORITHM_TREE,
    LR_ALGORITHM_NVLS,
    LR_ALGORITHM_SHARP,
} LrAlgorithm;

// An absent value is 0.
typedef struct {
    bool is_configured; // by the user, which makes its ceiling a requested check
    bool is_known;      // from the user or from the inventory
    const LrGpuSpec *gpu;
    guint gpus_per_node, domain_gpus, nic_count;
    double gpu_rate_gbs, nic_rate_gbs, host_rate_gbs;
    double gpu_pcie_rate_gbs;
    double latency_us;
    bool has_rdma;
    LrAlgorithm algorithm;
} LrHardware;

typedef struct {
    GPtrArray *targets;     // LrCriterion, ordered by metric
    GPtrArray *gates;       // LrCriterion
    double flat_target_gbs; // the scalar `sol`; or NAN
    LrHardware hardware;
    double min_attainment, tolerance;
    bool has_min_attainment;     // `min_attainment` is configured, not the default
    double collapse_fraction;    // NAN selects the benchmark's default
    guint64 large_message_bytes; // LR_NO_SIZE selects the benchmark's default
    char *error_message;         // of the first invalid value; or null
    json_t *json;
} LrCriteria;

// Accepts any JSON, and null. `derived_hardware` (or null) supplies the keys that `hardware` lacks.
// `on_error` may be null.
LrCriteria *lr_criteria_parse(json_t *json, json_t *derived_hardware, LrCriteriaErrorFunc on_error,
                              gpointer data);
void lr_criteria_free(LrCriteria *criteria);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrCriteria, lr_criteria_free)

// Reports the errors that a schema cannot detect: ambiguous targets, unknown GPUs, invalid sizes.
void lr_criteria_check(json_t *level, LrCriteriaErrorFunc on_error, gpointer data);

// Accepts the names of `hardware.algorithm`, NCCL_ALGO and LrTable.algorithm, and null.
LrAlgorithm lr_algorithm_from_string(const char *name);

// Sizes are not compared.
bool lr_criterion_matches_series(const LrCriterion *criterion, const LrSeries *series);
// "bandwidth limit for operation=all_reduce, size_bytes=8G"
char *lr_criterion_format(const LrCriterion *criterion);
