// The plan of one `validate` run, as recorded under `validation` in run.json. Strings are interned.
#pragma once

#include "util/base.h"

constexpr double LR_DEFAULT_SLOW_FRACTION = 0.8;
constexpr int LR_DEFAULT_PARTNER_COUNT = 3;
constexpr int LR_MAX_PARTNER_COUNT = 1024;

typedef enum {
    LR_SCOPE_NONE, // not part of a validation
    LR_SCOPE_REACHABILITY,
    LR_SCOPE_INVENTORY,
    LR_SCOPE_NODE,
    LR_SCOPE_PAIR,
    LR_SCOPE_RAIL,
    LR_SCOPE_GROUP,
    LR_SCOPE_FABRIC,
    LR_SCOPE_COUNT,
} LrStageScope;

typedef struct {
    const char *name;
    LrStageScope scope;
    GPtrArray *test_titles;
    GPtrArray *rails; // empty unless the stage tests each NIC separately
    guint group_size; // 0 for one group of all nodes
    bool uses_gpus;   // its nodes, ranks and rails come from the inventory
} LrStageSpec;

// A requested node that the scheduler did not provide.
typedef struct {
    const char *name;
    const char *reason;
} LrExcludedNode;

typedef struct {
    GPtrArray *nodes;          // distinct names
    GHashTable *switches;      // node -> switch; empty without a topology
    GPtrArray *excluded_nodes; // LrExcludedNode
    GPtrArray *stages;         // LrStageSpec
    double slow_below;
    double max_oversubscription; // of the uplinks, by design; 0 if not configured
    guint partner_count;         // different nodes that a pair search tests each node with
    double duration_seconds;     // of a burn-in; else 0
    bool all_pairs;
    bool requires_inventory; // --stages names it, so other stages do not substitute for it
    bool relative;           // nodes may pass without an absolute reference

    const char *directory; // of its run, once that is read
    bool is_unfinished;    // its run was interrupted, or is still in progress
    bool is_corrupt;       // the record could not be decoded completely
} LrValidationSpec;

// A test's position in a validation.
typedef struct {
    LrStageScope scope;
    const char *stage;
    const char *rail;                   // or null
    guint round;                        // from 1, within the stage
    guint test_index;                   // in the stage's `test_titles`
    const LrValidationSpec *validation; // set when its run directory is read
} LrStageContext;

const char *lr_stage_scope_to_string(LrStageScope scope);
bool lr_stage_scope_from_string(const char *name, LrStageScope *scope);
// True if each test of the scope runs on more than one node.
bool lr_stage_scope_is_multi_node(LrStageScope scope);

// The journal key of a test on `hostlist`: STAGE/TEST_INDEX/RAIL/ROUND/HOSTLIST.
char *lr_stage_context_format_key(const LrStageContext *context, const char *hostlist);
// 0 if `key` has no such field.
guint lr_stage_key_parse_test_index(const char *key);

LrValidationSpec *lr_validation_spec_new();
void lr_validation_spec_free(LrValidationSpec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrValidationSpec, lr_validation_spec_free)

// `spec` owns the result.
LrStageSpec *lr_validation_spec_add_stage(LrValidationSpec *spec, const char *name,
                                          LrStageScope scope);
void lr_validation_spec_exclude_node(LrValidationSpec *spec, const char *name, const char *reason);
bool lr_validation_spec_has_same_stages(const LrValidationSpec *a, const LrValidationSpec *b);

// Never null: an invalid `record` sets `is_corrupt`.
LrValidationSpec *lr_validation_spec_from_json(json_t *record);
json_t *lr_validation_spec_to_json(const LrValidationSpec *spec);
