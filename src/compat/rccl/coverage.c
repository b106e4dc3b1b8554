// Code coverage of RCCL, from LLVM's source-based instrumentation.
#include "compat/rccl/rccl.h"
#include "compat/rccl/rccl_private.h"
#include "util/log.h"
#include "util/subprocess.h"

#include <string.h>

constexpr int EXPORT_TIMEOUT_SECONDS = 1800;
#define TOOL_LOG "coverage/llvm.log"
#define EXCLUDED_SOURCES                                                                           \
    "-ignore-filename-regex=/(ext|ext-[^/]*|_deps|test|gtest|gensrc|rccl-tests)/|"                 \
    "tuner_v|profiler_v|net_v|coll_net|nvls|nvml|nvtx"

// Prefers ROCm's tool, because the profile format depends on the compiler version.
static char *find_tool(const LrRcclBuild *rccl, const char *name)
{
    return lr_rocm_find_llvm_tool(rccl->rocm_root, name) ?: g_find_program_in_path(name);
}

bool lr_rccl_check_coverage(const LrRcclBuild *rccl, GError **error)
{
    static const char section[] = "__llvm_prf_";
    for (const char *const *name = LR_STRV("llvm-profdata", "llvm-cov"); *name; name++) {
        g_autofree char *tool = find_tool(rccl, *name);
        if (!tool)
            return lr_fail(error, "--coverage-report needs %s, from ROCm or on PATH", *name);
    }
    g_autofree char *path = g_build_filename(rccl->build_dir, "librccl.so", nullptr);
    g_autoptr(GMappedFile) library = g_mapped_file_new(path, false, nullptr);
    if (!library)
        return lr_fail(error, "--coverage-report needs %s, which cannot be read", path);
    gsize length = g_mapped_file_get_length(library);
    return (length &&
            memmem(g_mapped_file_get_contents(library), length, section, strlen(section))) ||
           lr_fail(error, "%s was built without coverage; build it with --enable-code-coverage",
                   path);
}

// Appends `prefix` and the path of each file in `directory` whose name ends with `suffix`.
static void add_files(GPtrArray *arguments, const char *prefix, const char *directory,
                      const char *suffix)
{
    g_autoptr(GDir) files = g_dir_open(directory, 0, nullptr);
    for (const char *name; files && (name = g_dir_read_name(files));)
        if (g_str_has_suffix(name, suffix))
            lr_argv_add(arguments, "%s%s/%s", prefix, directory, name);
}

static bool run_tool(const LrRcclBuild *rccl, const char *const *argv, const char *log,
                     GError **error)
{
    g_auto(LrBuildStep) step = {.title = argv[0], .argv = lr_argv_new()};
    lr_argv_extend(step.argv, argv);
    return lr_build_step_run(&step, rccl->secrets, log, error);
}

static bool merge_profiles(const LrRcclBuild *rccl, const char *directory, const char *merged,
                           GError **error)
{
    g_autofree char *raw = lr_rccl_build_path(directory, LR_RAW_PROFILES);
    g_autoptr(GPtrArray) profiles = lr_argv_new();
    add_files(profiles, "", raw, ".profraw");
    if (!lr_argv_get_strv(profiles)[0])
        return lr_fail(error, "no coverage report: no test left a profile in %s", raw);
    g_autofree char *tool = find_tool(rccl, "llvm-profdata");
    g_autofree char *log = lr_rccl_build_path(directory, TOOL_LOG);
    // A killed test leaves a corrupt profile, which must not fail the merge.
    return run_tool(rccl,
                    LR_STRV(tool, "merge", "--sparse", "--failure-mode=all", raw, "-o", merged),
                    log, error);
}

static GPtrArray *build_llvm_cov_command(const LrRcclBuild *rccl, const char *merged,
                                         const char *const *subcommand)
{
    GPtrArray *argv = lr_argv_new();
    g_autofree char *tool = find_tool(rccl, "llvm-cov");
    lr_argv_extend(argv, LR_STRV(tool, subcommand[0], EXCLUDED_SOURCES));
    lr_argv_add(argv, "-instr-profile=%s", merged);
    lr_argv_add(argv, "%s/librccl.so", rccl->build_dir);
    g_autofree char *unit_tests = g_build_filename(rccl->build_dir, "test", nullptr);
    for (const char *const *name =
             LR_STRV("rccl-UnitTestsFixtures", "rccl-UnitTests", "rccl-UnitTestsMPI");
         *name; name++)
        add_files(argv, "-object=", unit_tests, *name);
    g_autofree char *source = lr_rccl_resolve_tests_source(rccl, nullptr);
    g_autofree char *benchmarks = g_build_filename(source, "build", nullptr);
    add_files(argv, "-object=", benchmarks, "_perf");
    lr_argv_extend(argv, subcommand + 1);
    return argv;
}

static bool read_totals(LrRcclBuild *rccl, const char *merged, GError **error)
{
    g_autoptr(GPtrArray) argv =
        build_llvm_cov_command(rccl, merged, LR_STRV("export", "-summary-only"));
    g_autofree char *text =
        lr_subprocess_capture(lr_argv_get_strv(argv), EXPORT_TIMEOUT_SECONDS, error);
    if (!text)
        return false;
    g_autoptr(json_t) export = json_loads(text, 0, nullptr);
    json_t *totals;
    if (json_unpack(export, "{s:[{s:o}]}", "data", "totals", &totals) != 0)
        return lr_fail(error, "llvm-cov export gave no totals");
    rccl->coverage = json_object();
    for (const char *const *unit = LR_STRV("regions", "functions", "lines", "branches"); *unit;
         unit++) {
        json_t *total = json_object_get(totals, *unit);
        g_autofree char *key = g_strconcat(*unit, "_pct", nullptr);
        bool has_any = json_integer_value(json_object_get(total, "count")) > 0;
        json_object_set(rccl->coverage, key,
                        has_any ? json_object_get(total, "percent") : json_null());
    }
    return json_is_number(json_object_get(rccl->coverage, "lines_pct")) ||
           lr_fail(error, "no coverage report: none of RCCL's source files was measured");
}

bool lr_rccl_write_coverage(LrRcclBuild *rccl, const char *directory, GError **error)
{
    if (!rccl->options->coverage)
        return true;
    g_autofree char *merged = lr_rccl_build_path(directory, "coverage/merged.profdata");
    g_autofree char *pages = lr_rccl_build_path(directory, LR_COVERAGE_PAGES);
    if (!merge_profiles(rccl, directory, merged, error))
        return false;
    const struct {
        const char *const *subcommand;
        const char *output;
    } reports[] = {
        {LR_STRV("show", "-format=html", "-output-dir", pages), TOOL_LOG},
        {LR_STRV("report"), LR_COVERAGE_PAGES "/coverage_summary.txt"},
        // Functions are listed only for the sources that are named.
        {LR_STRV("report", "-show-functions", rccl->plan->workdir, rccl->build_dir),
         LR_COVERAGE_PAGES "/function_coverage_report.txt"},
    };
    for (guint i = 0; i < G_N_ELEMENTS(reports); i++) {
        g_autoptr(GPtrArray) argv = build_llvm_cov_command(rccl, merged, reports[i].subcommand);
        g_autofree char *output = lr_rccl_build_path(directory, reports[i].output);
        if (!run_tool(rccl, lr_argv_get_strv(argv), output, error))
            return false;
    }
    if (!read_totals(rccl, merged, error))
        return false;
    lr_log_message("Coverage: %.1f%% of lines; see %s/index.html",
                   json_number_value(json_object_get(rccl->coverage, "lines_pct")), pages);
    return true;
}
