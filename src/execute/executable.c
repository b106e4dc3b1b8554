#include "execute/executable.h"

#include "model/benchmark.h"
#include "util/installation.h"

#define PROBE_NAME "linerate-probe"

LrProgramKind lr_executable_classify(const LrPlannedTest *test)
{
    if (test->kind == LR_KIND_PYTEST)
        return LR_PROGRAM_OTHER;
    g_autofree char *name = g_path_get_basename(test->binary);
    if (g_str_equal(name, PROBE_NAME))
        return LR_PROGRAM_PROBE;
    const LrBenchmark *benchmark = lr_benchmark_find_by_binary(name);
    if (!benchmark)
        return LR_PROGRAM_OTHER;
    return benchmark->has_collective_binaries ? LR_PROGRAM_GPU_BENCHMARK : LR_PROGRAM_BENCHMARK;
}

static void add_candidate(GPtrArray *paths, const char *base, const char *directory,
                          const char *binary)
{
    g_autofree char *absolute = g_canonicalize_filename(directory, base);
    g_ptr_array_add(paths, g_build_filename(absolute, binary, nullptr));
}

static GPtrArray *list_candidates(const LrPlannedTest *test, const LrRunnerOptions *options)
{
    const char *workdir = options->plan->workdir;
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    if (g_path_is_absolute(test->binary)) {
        g_ptr_array_add(paths, g_strdup(test->binary));
    } else if (test->binary_dir) {
        add_candidate(paths, workdir, test->binary_dir, test->binary);
        add_candidate(paths, options->options->base_directory, test->binary_dir, test->binary);
    } else {
        for (char **each = options->defaults.binary_directories; each && *each; each++)
            add_candidate(paths, workdir, *each, test->binary);
        bool has_dot_prefix = g_str_has_prefix(test->binary, "./");
        add_candidate(paths, workdir, ".", has_dot_prefix ? test->binary + 2 : test->binary);
    }
    if (g_str_equal(test->binary, PROBE_NAME))
        g_ptr_array_add(paths, lr_installation_resolve_path(PROBE_NAME));
    return paths;
}

char *lr_executable_find(const LrPlannedTest *test, const LrRunnerOptions *options, bool *found)
{
    *found = true;
    g_autoptr(GPtrArray) paths = list_candidates(test, options);
    LR_FOREACH (char, path, paths)
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return g_strdup(path);
    bool is_bare_name = !strchr(test->binary, '/');
    g_autofree char *on_path = is_bare_name ? g_find_program_in_path(test->binary) : nullptr;
    if (on_path)
        return g_steal_pointer(&on_path);

    *found = false;
    if (test->binary_dir || options->defaults.build_directory)
        return g_strdup(paths->pdata[0]);
    return is_bare_name ? g_strdup(test->binary)
                        : g_canonicalize_filename(test->binary, options->plan->workdir);
}
