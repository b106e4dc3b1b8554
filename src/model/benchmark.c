#include "model/benchmark.h"

#include "model/collective.h"

static const LrBenchmark benchmarks[] = {
#define BENCHMARK(parsers, ...) {__VA_ARGS__},
#include "model/benchmark_table.h"
#undef BENCHMARK
};

const LrBenchmark *lr_benchmark_from_dims(const LrDims *dims)
{
    static const LrBenchmark unknown = {.name = ""};
    for (guint i = 0; i < G_N_ELEMENTS(benchmarks); i++)
        if (lr_dims_has_value(dims, LR_DIM_TOOL, benchmarks[i].name))
            return &benchmarks[i];
    return &unknown;
}

static bool is_collective_binary(const char *name)
{
    for (const LrCollective *collective = lr_collectives; collective->name; collective++) {
        if (!g_str_has_prefix(name, collective->name))
            continue;
        const char *suffix = name + strlen(collective->name);
        if (g_str_equal(suffix, "_perf") || g_str_equal(suffix, "_perf_mpi"))
            return true;
    }
    return false;
}

static bool matches_binary_pattern(const LrBenchmark *benchmark, const char *name)
{
    for (guint i = 0; i < LR_MAX_BINARY_PATTERNS && benchmark->binary_patterns[i]; i++)
        if (g_pattern_match_simple(benchmark->binary_patterns[i], name))
            return true;
    return false;
}

const LrBenchmark *lr_benchmark_find_by_binary(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    // A name with an extension, such as osu_setup.sh, is a user's script.
    if (strchr(name, '.'))
        return nullptr;
    for (guint i = 0; i < G_N_ELEMENTS(benchmarks); i++)
        if (matches_binary_pattern(&benchmarks[i], name) ||
            (benchmarks[i].has_collective_binaries && is_collective_binary(name)))
            return &benchmarks[i];
    return nullptr;
}

bool lr_benchmark_command_measures_mpi(const char *command)
{
    g_auto(GStrv) tokens = g_strsplit_set(command, " \t\n'\";&|()/=", -1);
    for (char **token = tokens; *token; token++) {
        // The Intel MPI Benchmarks are launched correctly although no parser reads them.
        if (g_str_has_prefix(*token, "IMB-"))
            return true;
        for (guint i = 0; i < G_N_ELEMENTS(benchmarks); i++)
            if (benchmarks[i].measures_mpi && matches_binary_pattern(&benchmarks[i], *token))
                return true;
    }
    return false;
}
