#include "workflow/host_selection.h"

#include "compat/rccl/conventions.h"
#include "launch/host_file.h"
#include "launch/launcher.h"
#include "slurm/allocation.h"

static const char probe_config_template[] = {
#embed "builtin/run.yaml.in"
    , 0};

void lr_host_selection_clear(LrHostSelection *selection)
{
    g_clear_pointer(&selection->hosts, g_strfreev);
}

static bool read_allocation(LrHostSelection *selection, GError **error)
{
    GError *cause = nullptr;
    selection->hosts = lr_hosts_read_allocation(&cause);
    if (cause)
        g_propagate_error(error, cause);
    return !cause;
}

bool lr_host_selection_resolve(const LrRunOptions *options, const LrConfig *config,
                               const LrPlan *plan, LrHostSelection *selection, GError **error)
{
    g_auto(LrLauncherSettings) settings = {};
    lr_launcher_settings_init(&settings, plan ? plan->launcher : nullptr,
                              &(LrLauncherOverrides){.name = options->launcher});
    const LrLauncherType *type = lr_launcher_find(settings.name, error);
    if (!type)
        return false;
    g_autofree char *list = nullptr;
    if (options->hosts)
        list = g_strdup(options->hosts);
    else if (settings.hosts && type != &lr_launcher_local)
        list = lr_hosts_resolve_path(settings.hosts, options->base_directory);
    if (list)
        return (selection->hosts = lr_hosts_read(list, error)) != nullptr;
    if (type == &lr_launcher_local || type->runs_in_pods)
        return true;
    if (!config || type == &lr_launcher_srun)
        return read_allocation(selection, error);
    selection->are_discovered = true;
    return lr_rccl_discover_hosts(config, &selection->hosts, error);
}

static void substitute_number(GString *text, const char *placeholder, guint value)
{
    g_autofree char *digits = g_strdup_printf("%u", value);
    g_string_replace(text, placeholder, digits, 0);
}

LrConfig *lr_host_selection_build_probe_config(const LrHostSelection *selection, GError **error)
{
    guint node_count = selection->hosts ? g_strv_length(selection->hosts) : 1;
    g_autoptr(GString) text = g_string_new(probe_config_template);
    substitute_number(text, "@NODES@", node_count);
    substitute_number(text, "@RANKS@", MAX(node_count, 2));
    substitute_number(text, "@TIMEOUT@", 60 + node_count / 4);
    // Each size is sent several times however slow the link is, so the largest must be modest.
    g_string_replace(text, "@MAX_SIZE@", node_count > 1 ? "2M" : "32M", 0);
    return lr_config_parse("the built-in config", text->str, text->len, error);
}
