#include "launch/nccl_bootstrap.h"

#include "launch/setup_error.h"
#include "model/benchmark.h"
#include "util/argv.h"

#include <elf.h>
#include <string.h>

// Strings in a binary that show how it expects to be launched.
#define MPI_MARKER "MPI_Init"
#define RANK_COUNT_VARIABLE "NCCL_TESTS_COMM_NRANKS"

static bool contains_string(GMappedFile *file, const char *text)
{
    return memmem(g_mapped_file_get_contents(file), g_mapped_file_get_length(file), text,
                  strlen(text));
}

LrBinaryKind lr_binary_inspect(const char *path)
{
    g_autoptr(GMappedFile) file =
        g_path_is_absolute(path) ? g_mapped_file_new(path, false, nullptr) : nullptr;
    if (!file || g_mapped_file_get_length(file) < SELFMAG)
        return LR_BINARY_UNKNOWN;
    if (contains_string(file, MPI_MARKER))
        return LR_BINARY_WITH_MPI;
    if (contains_string(file, RANK_COUNT_VARIABLE))
        return LR_BINARY_WITH_RANK_VARIABLES;
    bool is_compiled = memcmp(g_mapped_file_get_contents(file), ELFMAG, SELFMAG) == 0;
    return is_compiled ? LR_BINARY_SINGLE_PROCESS : LR_BINARY_SCRIPT;
}

static void append_address(GString *script, const LrJob *job, const LrBootstrapOptions *options)
{
    if (!options->first_host) {
        g_string_append(script, LR_SETUP_ERROR("$_lr without MPI: set NCCL_COMM_ID or --hosts"));
        return;
    }
    g_string_append_printf(
        script,
        "{ export NCCL_COMM_ID=%s:%u; [ $%s != 0 ] || "
        "! grep -qs '^ *[0-9]*: [0-9A-F]*:%04X ' /proc/net/tcp /proc/net/tcp6 || " LR_SETUP_ERROR(
            "$_lr: " LR_PORT_IN_USE_SUFFIX) "; }",
        options->first_host, job->bootstrap_port, options->rank_variable, job->bootstrap_port);
}

static void append_exports(GString *script, const LrJob *job, const LrBootstrapOptions *options)
{
    g_string_append_printf(script,
                           "export " RANK_COUNT_VARIABLE "=%u NCCL_TESTS_COMM_RANK=$%s "
                           "NCCL_TESTS_COMM_LOCAL_RANK=$%s; [ \"$NCCL_COMM_ID\" ] || ",
                           job->rank_count, options->rank_variable, options->local_rank_variable);
    append_address(script, job, options);
    g_string_append(script, "; ");
}

void lr_nccl_bootstrap_append(GString *script, const LrJob *job, const LrBootstrapOptions *options)
{
    const LrBenchmark *benchmark = lr_benchmark_find_by_binary(job->program);
    g_autofree char *program = lr_shell_quote(job->program);
    // grep's status is 1 only if it read the file and found no match.
    g_string_append_printf(
        script, "_lr=$(type -P %s); grep -qas " MPI_MARKER " \"$_lr\"; case $? in ", program);
    if (options->lacks_mpi)
        g_string_append(
            script, "0) " LR_SETUP_ERROR("$_lr: it uses MPI, which needs mpirun or srun") ";; ");
    g_string_append(script, "1) ");
    if (benchmark && benchmark->has_collective_binaries)
        g_string_append(
            script,
            "[ \"$(head -c 4 \"$_lr\" | tail -c 3)\" != ELF ] || grep -qa " RANK_COUNT_VARIABLE
            " \"$_lr\" || " LR_SETUP_ERROR(
                "$_lr as several ranks: it has no MPI; rebuild it with MPI=1, or use "
                "nccl-tests 2.22 or later") "; ");
    // Under an MPI launcher, a wrapper script may well start an MPI program.
    if (!options->lacks_mpi)
        g_string_append(script, "if grep -qa " RANK_COUNT_VARIABLE " \"$_lr\"; then ");
    append_exports(script, job, options);
    g_string_append(script, options->lacks_mpi ? "esac; " : "fi; esac; ");
}
