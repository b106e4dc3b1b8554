// A stage that is a fault search: its nodes, and one search for each of its tests and rails.
#pragma once

#include "isolation/search/search_state.h"
#include "model/inventory.h"

// Only observations of the same test on the same rail are comparable. Strings are interned.
typedef struct {
    const char *title;
    const char *rail; // or null
    guint test_index; // in the stage
    LrFaultSearch *search;
} LrStageSearch;

// Strings are interned.
typedef struct {
    const char *name; // null for external logs
    LrFaultSearchOptions options;
    GPtrArray *nodes;              // names by index: ordered by switch, and otherwise as given
    GHashTable *node_indexes;      // name -> index
    GPtrArray *switches;           // names by index
    guint *switch_indexes;         // by node
    const char **hardware_classes; // by node; an entry is null without an inventory
    GPtrArray *searches;           // LrStageSearch, ordered by test and then by rail
    guint rail_count;
    double max_oversubscription; // as in LrValidationSpec
    bool is_relative;            // nodes may pass by comparison with each other alone
} LrStage;

// `nodes` are distinct interned names. `switches` maps them to interned switch names, or is null.
// The stage sets the node count and switch indexes of its copy of `options`.
LrStage *lr_stage_new(const char *name, const LrFaultSearchOptions *options, const GPtrArray *nodes,
                      GHashTable *switches);
// With all the searches of `spec`. `inventory` may be null.
LrStage *lr_stage_from_spec(const LrValidationSpec *validation, const LrStageSpec *spec,
                            const GPtrArray *nodes, const LrInventory *inventory);
void lr_stage_free(LrStage *stage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrStage, lr_stage_free)

LrStageSearch *lr_stage_add_search(LrStage *stage, const char *title, const char *rail,
                                   guint test_index);
// Does nothing unless `hosts` are distinct nodes of the stage, as many as its scope requires.
void lr_stage_add_observation(const LrStage *stage, const LrStageSearch *stage_search,
                              const char *const *hosts, guint host_count, const LrTest *test,
                              const LrTable *table);
// Adds a failed test whose log names only `host`, which is a node of the stage, as the cause.
void lr_stage_add_unpaired_error(const LrStage *stage, const LrStageSearch *stage_search,
                                 const char *host, const LrTest *test);
// Adds a test that `validate` ran, if it belongs to this stage.
void lr_stage_add_test(LrStage *stage, const LrTest *test);

// Updates all searches.
void lr_stage_update(LrStage *stage);
// After an update: discards the candidates and verdicts of each search that has a round to run.
void lr_stage_discard_unfinished(LrStage *stage);
guint lr_stage_count_rounds(const LrStage *stage);
// The worst of the node's verdicts in the searches.
LrNodeVerdict lr_stage_get_verdict(const LrStage *stage, guint node);
GPtrArray *lr_stage_list_passed_nodes(const LrStage *stage);

// "stage pairs", with the test if the stage has several.
char *lr_stage_search_format_label(const LrStage *stage, const LrStageSearch *stage_search,
                                   bool with_rail);
