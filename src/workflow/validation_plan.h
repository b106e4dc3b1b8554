// The stages of a validation with their planned tests, decoded from a config.
#pragma once

#include "execute/runner_options.h"
#include "model/validation_spec.h"
#include "secrets/secrets.h"

typedef struct {
    const char *name; // interned
    LrStageScope scope;
    GPtrArray *tests;             // LrPlannedTest, borrowed
    GPtrArray *rails;             // interned names
    GPtrArray *rail_environments; // by rail: a GStrv of "NAME=value" that selects it
    guint group_size;             // 0 for one group of all nodes
    const guint *rail_batches;    // by rail: those with equal values run concurrently; or null
    bool uses_gpus;               // as in LrStageSpec
} LrStagePlan;

typedef struct {
    const LrConfig *config;
    LrPlan *plan;
    GPtrArray *stages; // LrStagePlan: the enabled ones
    LrPlannedTest reachability_test;
    double slow_below;
    double max_oversubscription; // 0 if not configured
    guint partner_count;
    guint retry_delay_seconds;
    bool relative, requires_inventory;
    char *topology_path; // the config's; or null
} LrValidationPlan;

// Loads the config at `path`, or the built-in one if `path` is null.
LrConfig *lr_validation_load_config(const char *path, GError **error);

LrValidationPlan *lr_validation_plan_new(const LrConfig *config, const LrRunOptions *flags,
                                         GError **error);
// The `inventory` stage alone.
LrValidationPlan *lr_validation_plan_new_inventory(const LrConfig *config,
                                                   const LrRunOptions *flags, GError **error);
void lr_validation_plan_free(LrValidationPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrValidationPlan, lr_validation_plan_free)

// Keeps only the stages in the comma-separated `names`, the reachability check, and the
// inventory if a GPU stage needs it.
bool lr_validation_plan_select_stages(LrValidationPlan *plan, const char *names, GError **error);
void lr_validation_plan_remove_stages(LrValidationPlan *plan, LrStageScope scope);

// A spec with the plan's stages and settings, and no nodes. Secrets in test titles are masked.
LrValidationSpec *lr_validation_plan_build_spec(const LrValidationPlan *plan,
                                                const LrSecrets *secrets);
