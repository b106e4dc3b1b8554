#include "launch/launcher_settings.h"

#include "slurm/allocation.h"
#include "util/json.h"

#include <string.h>

static const char *get_string(json_t *config, const char *key)
{
    const char *text = json_string_value(json_object_get(config, key));
    return text && *text ? text : nullptr;
}

static LrMpiKind parse_mpi_kind(const char *name)
{
    if (!name)
        return LR_MPI_UNKNOWN;
    return g_str_equal(name, "mpich") ? LR_MPI_MPICH : LR_MPI_OPEN_MPI;
}

void lr_launcher_settings_init(LrLauncherSettings *settings, json_t *config,
                               const LrLauncherOverrides *overrides)
{
    *settings = (LrLauncherSettings){
        .name = overrides->name ?: overrides->provider_launcher ?: get_string(config, "name"),
        .hosts = get_string(config, "hosts"),
        .mpi = overrides->mpich ? LR_MPI_MPICH : parse_mpi_kind(get_string(config, "mpi")),
        .slurm_mpi = get_string(config, "slurm_mpi"),
        .partition = get_string(config, "partition"),
        .reservation = get_string(config, "reservation"),
        .srun_args = lr_json_to_strv(json_object_get(config, "srun_args")),
        .slurm_job_id = overrides->slurm_job_id ?: lr_slurm_get_current_job_id(),
    };
}

void lr_launcher_settings_clear(LrLauncherSettings *settings)
{
    g_clear_pointer(&settings->srun_args, g_strfreev);
}

const char *lr_launcher_settings_find_partitions(const LrLauncherSettings *settings)
{
    const char *partitions = settings->partition ?: g_getenv("SLURM_PARTITION");
    for (char **argument = settings->srun_args; argument && *argument; argument++) {
        if (g_str_equal(*argument, "-p") || g_str_equal(*argument, "--partition"))
            partitions = argument[1];
        else if (g_str_has_prefix(*argument, "--partition="))
            partitions = strchr(*argument, '=') + 1;
        else if (g_str_has_prefix(*argument, "-p"))
            partitions = *argument + strlen("-p");
    }
    return partitions;
}
