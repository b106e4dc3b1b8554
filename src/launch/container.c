#include "launch/container.h"

#include "slurm/sinfo.h"
#include "util/argv.h"
#include "util/subprocess.h"

char *lr_apptainer_find(bool *is_local)
{
    char *path = g_find_program_in_path("apptainer");
    if (is_local)
        *is_local = path != nullptr;
    return path ?: g_strdup("apptainer");
}

char *lr_apptainer_build_exec_script(const LrContainer *container)
{
    g_autoptr(GPtrArray) arguments = lr_argv_new();
    for (char **mount = container->mounts; mount && *mount; mount++)
        lr_argv_extend(arguments, LR_STRV("--bind", *mount));
    lr_argv_extend(arguments, (const char *const *)container->args);
    lr_argv_add(arguments, "%s", container->image);
    g_autofree char *text = lr_argv_format(lr_argv_get_strv(arguments));
    // NVIDIA's driver libraries must come from the host. ROCm needs only /dev, which is mounted by
    // default, and --rocm would replace the image's libraries.
    return g_strconcat("exec \"$0\" exec $([ -e /dev/nvidiactl ] && echo --nv) ", text, " \"$@\"",
                       nullptr);
}

bool lr_pyxis_is_installed()
{
    g_autofree char *help =
        lr_subprocess_capture(LR_STRV("srun", "--help"), LR_SLURM_TIMEOUT_SECONDS, nullptr);
    return help && strstr(help, "--container-image");
}

void lr_pyxis_append_options(GPtrArray *argv, const LrContainer *container)
{
    lr_argv_add(argv, "--container-image=%s", container->image);
    if (container->mounts && *container->mounts) {
        g_autofree char *mounts = g_strjoinv(",", container->mounts);
        lr_argv_add(argv, "--container-mounts=%s", mounts);
    }
    lr_argv_extend(argv, (const char *const *)container->args);
}
