#include "workflow/validate.h"

#include "compat/rccl/conventions.h"
#include "isolation/name_list.h"
#include "launch/launcher.h"
#include "util/log.h"
#include "workflow/burn_in/burn_in.h"
#include "workflow/stage_runner.h"
#include "workflow/topology_file.h"

#include <stdio.h>

// Each launch takes up to three processes and a few file descriptors on the local host.
constexpr int DEFAULT_MAX_JOBS = 128;

static const char inventory_config[] = {
#embed "builtin/inventory.yaml"
};

// Members are null until their step has run.
typedef struct {
    const LrValidateOptions *options;
    LrConfig *config;
    LrValidationPlan *plan;
    LrPipeline *pipeline;
    GHashTable *topology;           // from a file; it overrides the provider's
    LrValidationSpec *resumed_spec; // the plan that a resumed run started with
    LrLauncherSettings launcher;    // as the flags and the config select it, before the provider
    LrNodeProviderOptions provider_options;
    LrNodeProvider *provider;
} Validation;

static void validation_clear(Validation *validation)
{
    if (validation->provider)
        validation->provider->type->close(validation->provider);
    lr_launcher_settings_clear(&validation->launcher);
    g_clear_pointer(&validation->resumed_spec, lr_validation_spec_free);
    g_clear_pointer(&validation->topology, g_hash_table_unref);
    g_clear_pointer(&validation->pipeline, lr_pipeline_free);
    g_clear_pointer(&validation->plan, lr_validation_plan_free);
    g_clear_pointer(&validation->config, lr_config_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Validation, validation_clear)

// Reads and checks every input before any node is acquired.
static bool load_inputs(Validation *validation, GError **error)
{
    const LrValidateOptions *options = validation->options;
    bool uses_inventory_config = options->inventory_only && !options->run->config;
    validation->config = uses_inventory_config
                             ? lr_config_parse("the built-in config", inventory_config,
                                               sizeof inventory_config, error)
                             : lr_validation_load_config(options->run->config, error);
    if (!validation->config)
        return false;
    // On Kubernetes even jobs without a container, such as the inventory, need an image.
    json_object_update_missing_new(json_object_get(validation->config->root, "kubernetes"),
                                   json_pack("{ss*}", "image", options->run->container));
    validation->plan =
        (options->inventory_only ? lr_validation_plan_new_inventory
                                 : lr_validation_plan_new)(validation->config, options->run, error);
    if (!validation->plan)
        return false;
    if (options->stage_names &&
        !lr_validation_plan_select_stages(validation->plan, options->stage_names, error))
        return false;
    validation->pipeline = lr_pipeline_new(options->pipeline, error);
    if (!validation->pipeline)
        return false;
    lr_pipeline_add_secrets(validation->pipeline, validation->config->root);

    if (options->resumed_record) {
        validation->resumed_spec = lr_validation_spec_from_json(options->resumed_record);
        return !validation->resumed_spec->is_corrupt ||
               lr_fail(error, "cannot resume: the validation plan in run.json is corrupt");
    }
    const char *topology_path = options->topology_path ?: validation->plan->topology_path;
    return !topology_path || (validation->topology = lr_topology_file_load(topology_path, error));
}

static const LrNodeProviderType *select_provider_type(const Validation *validation, GError **error)
{
    static const LrNodeProviderType *const schedulers[] = {&lr_provider_slurm,
                                                           &lr_provider_kubernetes};
    const LrValidateOptions *options = validation->options;
    bool reads_local_host =
        options->inventory_only && !validation->provider_options.hosts && !options->provider_type;
    if (g_strcmp0(options->run->launcher, lr_launcher_local.name) == 0 && !reads_local_host) {
        lr_fail(error, "--launcher local would test the local host instead of each node");
        return nullptr;
    }
    if (options->provider_type)
        return options->provider_type;
    for (guint i = 0; i < G_N_ELEMENTS(schedulers); i++)
        if (g_strcmp0(validation->launcher.name, schedulers[i]->launcher) == 0)
            return schedulers[i];
    if (validation->provider_options.hosts)
        return &lr_provider_hosts;
    if (options->inventory_only)
        return &lr_provider_local;
    if (validation->launcher.slurm_job_id)
        return &lr_provider_slurm;
    lr_fail(error, "no nodes specified: use --hosts LIST, --slurm or --kubernetes");
    return nullptr;
}

static bool open_provider(Validation *validation, GError **error)
{
    const LrRunOptions *run = validation->options->run;
    LrLauncherSettings *launcher = &validation->launcher;
    lr_launcher_settings_init(launcher, validation->plan->plan->launcher,
                              &(LrLauncherOverrides){.name = run->launcher});
    LrNodeProviderOptions *options = &validation->provider_options;
    *options = validation->options->provider;
    options->config = validation->config;
    options->dry_run = run->dry_run;
    options->hosts = run->hosts ?: launcher->hosts;
    options->partition = options->partition ?: launcher->partition;
    options->reservation = options->reservation ?: launcher->reservation;
    const LrNodeProviderType *type = select_provider_type(validation, error);
    if (!type)
        return false;
    if (validation->resumed_spec) {
        g_autofree char *hostlist = lr_names_format(validation->resumed_spec->nodes);
        options->hosts = lr_intern_string(hostlist);
        options->resumed = true;
    }
    validation->provider = type->open(options, error);
    return validation->provider != nullptr;
}

// Splits "name=value" into interned strings.
static const char *split_assignment(const char *assignment, const char **value)
{
    g_auto(GStrv) parts = g_strsplit(assignment, "=", 2);
    *value = lr_intern_string(parts[1]);
    return lr_intern_string(parts[0]);
}

static void set_switches(LrValidationSpec *spec, const Validation *validation)
{
    GHashTable *topology = validation->topology ?: validation->provider->switches;
    if (!topology)
        return;
    g_autoptr(GPtrArray) unlisted = g_ptr_array_new();
    LR_FOREACH (char, node, spec->nodes)
        if (g_hash_table_contains(topology, node))
            g_hash_table_insert(spec->switches, node,
                                (gpointer)lr_intern_string(g_hash_table_lookup(topology, node)));
        else
            g_ptr_array_add(unlisted, node);
    if (unlisted->len && g_hash_table_size(topology)) {
        g_autofree char *hostlist = lr_names_format(unlisted);
        lr_log_message("warning: the topology does not list %s; assuming that they share a switch",
                       hostlist);
    }
}

static LrValidationSpec *build_spec(const Validation *validation)
{
    const LrNodeProvider *provider = validation->provider;
    LrValidationSpec *spec = lr_validation_plan_build_spec(
        validation->plan, lr_pipeline_get_secrets(validation->pipeline));
    spec->all_pairs = validation->options->all_pairs;
    spec->duration_seconds = validation->options->duration_seconds;
    spec->partner_count = validation->options->partner_count ?: spec->partner_count;
    if (validation->options->relative)
        spec->relative = true;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **node = provider->nodes; *node; node++)
        if (g_hash_table_add(seen, *node))
            g_ptr_array_add(spec->nodes, (gpointer)lr_intern_string(*node));
    for (char **entry = provider->excluded; entry && *entry; entry++) {
        const char *reason, *node = split_assignment(*entry, &reason);
        lr_validation_spec_exclude_node(spec, node, reason);
    }
    set_switches(spec, validation);
    return spec;
}

// The scheduler rejects tests on a node that it has excluded, so that node ends undecided. On any
// other missing node, tests would start although it is not allocated to this run.
static bool check_resumable(const LrValidationSpec *resumed, const LrValidationSpec *current,
                            GError **error)
{
    if (!lr_validation_spec_has_same_stages(resumed, current))
        return lr_fail(error, "cannot resume: the stages differ from those in run.json");
    g_autoptr(GHashTable) known_nodes = g_hash_table_new(g_str_hash, g_str_equal);
    LR_FOREACH (char, node, current->nodes)
        g_hash_table_add(known_nodes, node);
    LR_FOREACH (LrExcludedNode, node, current->excluded_nodes)
        g_hash_table_add(known_nodes, (gpointer)node->name);
    LR_FOREACH (char, node, resumed->nodes)
        if (!g_hash_table_contains(known_nodes, node))
            return lr_fail(error, "cannot resume: %s is not available now", node);
    return true;
}

static bool run_and_publish(const Validation *validation, LrStageRun run, LrValidateResult *result,
                            GError **error)
{
    LrNodeProvider *provider = validation->provider;
    const char *output_directory = lr_runner_get_output_directory(run.runner);
    bool is_read_only = validation->provider_options.is_read_only;
    if (provider->type->begin && !is_read_only &&
        !provider->type->begin(provider, output_directory, error))
        return false;
    if (run.validation->duration_seconds == 0)
        lr_stages_run(run);
    else if (!lr_burn_in_run(run, validation->pipeline, error))
        return false;
    if (!lr_runner_finish(run.runner, error))
        return false;
    g_autoptr(LrReport) report =
        lr_pipeline_report_run(validation->pipeline, output_directory, error);
    if (!report)
        return false;
    *result = (LrValidateResult){lr_report_has_passed(report), lr_runner_get_signal(run.runner)};
    fflush(stdout);
    if (result->signal) {
        lr_log_message("Interrupted. To finish: linerate %s --resume %s",
                       lr_runner_get_options(run.runner)->command, output_directory);
        return true;
    }
    if (provider->type->publish && !is_read_only &&
        !provider->type->publish(provider, report->fleet, error))
        return false;
    return lr_pipeline_add_to_history(validation->pipeline, report, output_directory, error);
}

static bool has_inventory_stage(const LrValidationSpec *spec)
{
    LR_FOREACH (LrStageSpec, stage, spec->stages)
        if (stage->scope == LR_SCOPE_INVENTORY)
            return true;
    return false;
}

static bool validate_nodes(const Validation *validation, LrValidateResult *result, GError **error)
{
    const LrValidateOptions *options = validation->options;
    const LrNodeProvider *provider = validation->provider;
    // A Ready node is reachable, and no timeout would fit both this check and an image pull.
    if (provider->type == &lr_provider_kubernetes)
        lr_validation_plan_remove_stages(validation->plan, LR_SCOPE_REACHABILITY);
    if (validation->resumed_spec && !has_inventory_stage(validation->resumed_spec))
        lr_validation_plan_remove_stages(validation->plan, LR_SCOPE_INVENTORY);
    g_autoptr(LrValidationSpec) current_spec = build_spec(validation);
    if (validation->resumed_spec && !check_resumable(validation->resumed_spec, current_spec, error))
        return false;
    const LrValidationSpec *spec = validation->resumed_spec ?: current_spec;
    g_auto(LrTestDefaults) defaults = {};
    if (!lr_rccl_defaults_init(&defaults, nullptr, validation->plan->plan, error))
        return false;

    // Under Slurm, a config may still select mpirun.
    bool keeps_mpirun =
        provider->type == &lr_provider_slurm && g_strcmp0(validation->launcher.name, "mpirun") == 0;
    g_autoptr(json_t) record = lr_validation_spec_to_json(spec);
    const LrRunnerOptions runner_options = {
        .command = options->inventory_only ? "inventory" : "validate",
        .options = options->run,
        .output = options->pipeline->output,
        .config = validation->config,
        .plan = validation->plan->plan,
        .overrides = lr_pipeline_get_overrides(validation->pipeline),
        .validation = record,
        .hosts =
            provider->type == &lr_provider_local ? nullptr : (const char *const *)provider->nodes,
        .launcher = keeps_mpirun ? nullptr : provider->type->launcher,
        .slurm_job_id = provider->job_id,
        .cancel = provider->revoked,
        .secrets = lr_pipeline_get_secrets(validation->pipeline),
        .defaults = defaults,
    };
    g_autoptr(LrRunner) runner = lr_runner_new(&runner_options, error);
    if (!runner)
        return false;
    guint max_jobs = options->max_jobs ?: provider->type->jobs ?: DEFAULT_MAX_JOBS;
    g_autoptr(LrInventoryRecorder) recorder =
        lr_inventory_recorder_new(runner, options->inventory_only, max_jobs);
    const LrStageRun run = {
        .runner = runner,
        .plan = validation->plan,
        .validation = spec,
        .baseline = lr_pipeline_get_baseline(validation->pipeline),
        .recorder = recorder,
        .max_jobs = max_jobs,
    };
    if (!options->run->dry_run)
        return run_and_publish(validation, run, result, error);
    lr_stages_describe(run);
    return true;
}

bool lr_validate(const LrValidateOptions *options, LrValidateResult *result, GError **error)
{
    *result = (LrValidateResult){.passed = true};
    g_auto(Validation) validation = {.options = options};
    if (!load_inputs(&validation, error) || !open_provider(&validation, error))
        return false;
    const char *skip_reason = validation.provider->nothing_to_do;
    if (!skip_reason)
        return validate_nodes(&validation, result, error);
    if (validation.resumed_spec)
        return lr_fail(error, "cannot resume: %s", skip_reason);
    lr_log_message("Nothing to do: %s", skip_reason);
    return true;
}
