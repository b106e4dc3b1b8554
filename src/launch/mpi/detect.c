#include "launch/mpi/detect.h"

#include "util/subprocess.h"

#include <string.h>

constexpr int VERSION_TIMEOUT_SECONDS = 30;

static LrMpiKind query_kind(const char *program)
{
    g_autofree char *version =
        lr_subprocess_capture(LR_STRV(program, "--version"), VERSION_TIMEOUT_SECONDS, nullptr);
    if (version && (strstr(version, "Open MPI") || strstr(version, "OpenRTE")))
        return LR_MPI_OPEN_MPI;
    if (version && (strstr(version, "HYDRA") || strstr(version, "Intel(R) MPI")))
        return LR_MPI_MPICH;
    return LR_MPI_UNKNOWN;
}

static void report_missing_mpirun(LrMpiKind configured, const char *prefix, GError **error)
{
    static const char *const qualifiers[] = {
        [LR_MPI_UNKNOWN] = "", [LR_MPI_OPEN_MPI] = "Open MPI's ", [LR_MPI_MPICH] = "MPICH's "};
    if (prefix)
        lr_fail(error, "cannot find %smpirun in %s/bin (paths.mpi_path)", qualifiers[configured],
                prefix);
    else
        lr_fail(error, "cannot find %smpirun on PATH; install MPI or set paths.mpi_path",
                qualifiers[configured]);
}

char *lr_mpi_find(const LrLauncherOptions *options, LrMpiKind *kind, GError **error)
{
    LrMpiKind configured = options->settings->mpi;
    const char *prefix = options->mpi_path && *options->mpi_path ? options->mpi_path : nullptr;
    *kind = configured ?: LR_MPI_OPEN_MPI;
    // Debian installs both implementations, and either may be the plain mpirun.
    const char *debian_name = *kind == LR_MPI_MPICH ? "mpirun.mpich" : "mpirun.openmpi";
    for (const char *const *name = LR_STRV("mpirun", configured ? debian_name : nullptr); *name;
         name++) {
        g_autofree char *path =
            prefix ? g_build_filename(prefix, "bin", *name, nullptr) : g_strdup(*name);
        g_autofree char *program = g_find_program_in_path(path);
        if (!program)
            continue;
        LrMpiKind detected = query_kind(program) ?: *kind;
        if (configured && detected != configured)
            continue;
        *kind = detected;
        // Invoked by its absolute path, Open MPI prepends its directories to each rank's PATH.
        // Remote hosts need that to find it, unless it is in the system directory.
        return g_strdup(!prefix && g_str_has_prefix(program, "/usr/bin/") ? *name : program);
    }
    report_missing_mpirun(configured, prefix, error);
    return nullptr;
}
