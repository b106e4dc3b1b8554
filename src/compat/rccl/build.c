// The builds of RCCL and rccl-tests, through their own install scripts.
#include "compat/rccl/rccl.h"
#include "compat/rccl/rccl_private.h"
#include "rundir/run_directory.h"
#include "secrets/secrets.h"
#include "util/env_expand.h"
#include "util/format.h"
#include "util/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const LrRcclBuild *rccl;
    const char *section;
    LrBuildStep step;
    char *unset; // the first required variable that is unset
} Build;

static void build_clear(Build *build)
{
    lr_build_step_clear(&build->step);
    g_free(build->unset);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Build, build_clear)

static json_t *get_setting(const Build *build, const char *key)
{
    return lr_rccl_get_setting(build->rccl, build->section, key);
}

static char *expand_string(Build *build, const char *text)
{
    return lr_env_expand(build->rccl->plan->expansion_environment, text,
                         build->unset ? nullptr : &build->unset);
}

static void add_expanded(Build *build, json_t *arguments)
{
    for (size_t i = 0; i < json_array_size(arguments); i++) {
        g_autofree char *argument =
            expand_string(build, json_string_value(json_array_get(arguments, i)));
        lr_argv_add(build->step.argv, "%s", argument);
    }
}

static void set_variable(Build *build, const char *name, const char *value)
{
    if (value && *value)
        lr_argv_add(build->step.environment, "%s=%s", name, value);
}

static const char *get_rocm_root(const Build *build)
{
    return build->rccl->rocm_root ?: build->rccl->plan->rocm_path;
}

static void init_step(Build *build, const char *title, const char *directory)
{
    build->step = (LrBuildStep){title, lr_argv_new(), lr_argv_new(), g_strdup(directory)};
    lr_argv_extend(build->step.environment,
                   (const char *const *)build->rccl->plan->implicit_variables);
    set_variable(build, "ROCM_PATH", get_rocm_root(build));
    set_variable(build, "MPI_PATH", build->rccl->plan->mpi_path);
}

static void add_configured_variables(Build *build)
{
    const char *name;
    json_t *value;
    json_object_foreach (get_setting(build, "env_variables"), name, value) {
        g_autofree char *expanded = lr_env_expand(build->rccl->plan->expansion_environment,
                                                  json_string_value(value), nullptr);
        lr_argv_add(build->step.environment, "%s=%s", name, expanded);
    }
}

static bool has_flag(const Build *build, const char *flag)
{
    for (const char *const *argument = lr_argv_get_strv(build->step.argv); *argument; argument++)
        if (g_str_has_prefix(*argument, flag) && strchr("=", (*argument)[strlen(flag)]))
            return true;
    return false;
}

static void set_flag(Build *build, const char *flag, bool is_enabled)
{
    for (guint i = build->step.argv->len; !is_enabled && i-- > 0;)
        if (g_strcmp0(build->step.argv->pdata[i], flag) == 0)
            g_ptr_array_remove_index(build->step.argv, i);
    if (is_enabled && !has_flag(build, flag))
        lr_argv_add(build->step.argv, "%s", flag);
}

// install.sh takes one argument, in which a later option overrides an earlier one.
static char *format_cmake_options(Build *build)
{
    json_t *configured = get_setting(build, "cmake_options");
    GString *options = g_string_new(nullptr);
    if (json_is_string(configured)) {
        g_autofree char *expanded = expand_string(build, json_string_value(configured));
        g_string_append_printf(options, "%s ", expanded);
    }
    const char *name;
    json_t *value;
    json_object_foreach (configured, name, value) {
        g_autofree char *expanded = expand_string(build, json_string_value(value));
        g_string_append_printf(options, "-D%s=%s ", name, expanded);
    }
    if (build->rccl->options->skip_mpi_check)
        g_string_append(options, "-DENABLE_MPI_TESTS=OFF ");
    g_string_append(options, build->rccl->options->coverage
                                 ? "-DENABLE_CODE_COVERAGE=ON -DENABLE_FULL_COVERAGE=AUTO"
                                 : "-DENABLE_CODE_COVERAGE=OFF -DENABLE_FULL_COVERAGE=OFF");
    return g_string_free(options, false);
}

static void plan_rccl(Build *build)
{
    const LrRcclBuild *rccl = build->rccl;
    init_step(build, "the build of RCCL", rccl->plan->workdir);
    GPtrArray *argv = build->step.argv;
    lr_argv_add(argv, "%s/install.sh", rccl->plan->workdir);
    add_expanded(build, get_setting(build, "install_flags"));
    if (rccl->options->skip_mpi_check)
        set_flag(build, "--enable-mpi-tests", false);
    if (g_str_has_suffix(rccl->build_dir, "/debug") && !has_flag(build, "--debug-fast"))
        set_flag(build, "--debug", true);
    set_flag(build, "--enable-code-coverage", rccl->options->coverage);
    if (get_setting(build, "parallel_jobs")) {
        lr_argv_add(argv, "-j");
        lr_argv_add(argv, "%.0f", json_number_value(get_setting(build, "parallel_jobs")));
    }
    g_autofree char *options = format_cmake_options(build);
    lr_argv_extend(argv, LR_STRV("--cmake-options", options));
    set_variable(build, "CMAKE_GENERATOR", json_string_value(get_setting(build, "generator")));
    set_variable(build, "RCCL_BUILD_TYPE", json_string_value(get_setting(build, "build_type")));
    add_configured_variables(build);
}

static void add_path_flag(Build *build, const char *flag, const char *directory)
{
    if (directory && *directory && !has_flag(build, flag))
        lr_argv_extend(build->step.argv, LR_STRV(flag, directory));
}

static void plan_rccl_tests(Build *build)
{
    const LrRcclBuild *rccl = build->rccl;
    g_autofree char *source = lr_rccl_resolve_tests_source(rccl, &build->unset);
    const char *configured_home = json_string_value(get_setting(build, "rccl_home"));
    g_autofree char *home =
        configured_home ? expand_string(build, configured_home) : g_strdup(rccl->build_dir);
    init_step(build, "the build of rccl-tests", source);

    json_t *command = get_setting(build, "build_command");
    if (json_is_string(command)) {
        // The shell expands it, and so also sees the variables that are set below.
        lr_argv_extend(build->step.argv, LR_STRV("/bin/sh", "-c", json_string_value(command)));
    } else if (json_array_size(command)) {
        add_expanded(build, command);
    } else {
        g_autofree char *script = g_canonicalize_filename(
            json_string_value(get_setting(build, "install_script")) ?: "install.sh", source);
        lr_argv_add(build->step.argv, "%s", script);
        add_expanded(build, get_setting(build, "install_flags"));
        add_path_flag(build, "--rccl_home", home);
        add_path_flag(build, "--rocm_home", get_rocm_root(build));
        if (has_flag(build, "--mpi") || has_flag(build, "-m"))
            add_path_flag(build, "--mpi_home", rccl->plan->mpi_path);
    }
    set_variable(build, "MPI_HOME", rccl->plan->mpi_path);
    set_variable(build, "NCCL_HOME", home);
    set_variable(build, "RCCL_HOME", home);
    add_configured_variables(build);
}

static void print_build(const Build *build)
{
    const LrBuildStep *step = &build->step;
    if (!step->argv)
        return;
    LrSecrets *secrets = build->rccl->secrets;
    lr_secrets_add(secrets, lr_argv_get_strv(step->environment));
    g_autofree char *directory = lr_shell_quote(step->directory);
    g_autofree char *environment = lr_argv_format(lr_argv_get_strv(step->environment));
    g_autofree char *command = lr_argv_format(lr_argv_get_strv(step->argv));
    g_autofree char *line = g_strdup_printf("cd %s && env %s %s", directory, environment, command);
    g_autofree char *masked = lr_secrets_mask(secrets, line);
    g_autofree char *printable = lr_sanitize_text(masked);
    printf("# %s\n%s\n\n", step->title, printable);
}

static bool check_build(const Build *build, GError **error)
{
    const LrBuildStep *step = &build->step;
    if (!step->argv)
        return true;
    if (build->unset)
        return lr_fail(error, "%s: %s needs the variable %s, which is not set",
                       build->rccl->config->path, build->section, build->unset);
    const char *program = lr_argv_get_strv(step->argv)[0];
    const char *missing_path =
        !g_file_test(step->directory, G_FILE_TEST_IS_DIR)                          ? step->directory
        : g_path_is_absolute(program) && !g_file_test(program, G_FILE_TEST_EXISTS) ? program
                                                                                   : nullptr;
    return !missing_path ||
           lr_fail(error, "%s needs %s, which does not exist; --no-build skips builds", step->title,
                   missing_path);
}

static bool run_build(const Build *build, const char *directory, const char *name, GError **error)
{
    if (!build->step.argv)
        return true;
    g_autofree char *log = lr_rccl_build_path(directory, name);
    lr_log_message("Starting %s; its output goes to %s", build->step.title, log);
    return lr_build_step_run(&build->step, build->rccl->secrets, log, error);
}

// Without it the loader would fall back on ROCm's own RCCL, and the wrong library would be tested.
static bool check_library(const LrRcclBuild *rccl, GError **error)
{
    if (!lr_rccl_is_section_enabled(rccl, LR_RCCL_SECTION) &&
        (!rccl->prebuilt ||
         json_is_false(lr_rccl_get_setting(rccl, LR_RCCL_SECTION, "requires_build"))))
        return true;
    g_autofree char *library = g_build_filename(rccl->build_dir, "librccl.so", nullptr);
    return g_file_test(library, G_FILE_TEST_IS_REGULAR) ||
           lr_fail(error, "%s does not exist; pass RCCL's build directory as --build-dir", library);
}

static void plan_builds(const LrRcclBuild *rccl, Build *library, Build *tests)
{
    *library = (Build){.rccl = rccl, .section = LR_RCCL_SECTION};
    *tests = (Build){.rccl = rccl, .section = LR_RCCL_TESTS_SECTION};
    if (!rccl->options->no_build && !rccl->prebuilt &&
        lr_rccl_is_section_enabled(rccl, library->section))
        plan_rccl(library);
    if (!rccl->options->no_build && lr_rccl_is_section_enabled(rccl, tests->section))
        plan_rccl_tests(tests);
}

bool lr_rccl_check_built(const LrRcclBuild *rccl, GError **error)
{
    return check_library(rccl, error) &&
           (!rccl->options->coverage || lr_rccl_check_coverage(rccl, error));
}

bool lr_rccl_check_builds(const LrRcclBuild *rccl, GError **error)
{
    g_auto(Build) library = {};
    g_auto(Build) tests = {};
    plan_builds(rccl, &library, &tests);
    return check_build(&library, error) && check_build(&tests, error) &&
           (library.step.argv || lr_rccl_check_built(rccl, error));
}

bool lr_rccl_build(const LrRcclBuild *rccl, const char *directory, GError **error)
{
    g_auto(Build) library = {};
    g_auto(Build) tests = {};
    plan_builds(rccl, &library, &tests);
    if (!directory) {
        print_build(&library);
        print_build(&tests);
        return true;
    }
    return check_build(&library, error) && check_build(&tests, error) &&
           run_build(&library, directory, LR_LOGS "/build-rccl.log", error) &&
           lr_rccl_check_built(rccl, error) &&
           run_build(&tests, directory, LR_LOGS "/build-rccl-tests.log", error);
}
