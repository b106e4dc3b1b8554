// Locates RCCL and ROCm, and sets the library paths of tests.
#include "compat/rccl/rccl.h"
#include "compat/rccl/rccl_private.h"
#include "util/env_expand.h"

#include <stdlib.h>

json_t *lr_rccl_get_setting(const LrRcclBuild *rccl, const char *section, const char *key)
{
    return json_object_get(json_object_get(rccl->config->root, section), key);
}

bool lr_rccl_is_section_enabled(const LrRcclBuild *rccl, const char *section)
{
    json_t *settings = json_object_get(rccl->config->root, section);
    bool present = g_str_equal(section, LR_RCCL_SECTION) ? settings != nullptr
                                                         : json_object_size(settings) > 0;
    return present && !json_is_false(json_object_get(settings, "enabled")) &&
           !json_is_false(json_object_get(settings, "requires_build"));
}

char *lr_rccl_resolve_tests_source(const LrRcclBuild *rccl, char **unset)
{
    const char *configured =
        json_string_value(lr_rccl_get_setting(rccl, LR_RCCL_TESTS_SECTION, "source_dir"));
    g_autofree char *expanded =
        lr_env_expand(rccl->plan->expansion_environment, configured ?: "rccl-tests", unset);
    return g_canonicalize_filename(expanded, rccl->plan->workdir);
}

char *lr_rccl_build_path(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, nullptr);
    return g_canonicalize_filename(path, nullptr);
}

char *lr_rocm_find_llvm_tool(const char *root, const char *name)
{
    for (const char *const *bin = LR_STRV("lib/llvm/bin", "llvm/bin", "bin"); root && *bin; bin++) {
        g_autofree char *path = g_build_filename(root, *bin, name, nullptr);
        if (g_file_test(path, G_FILE_TEST_IS_EXECUTABLE))
            return g_steal_pointer(&path);
    }
    return nullptr;
}

// `configured_path` takes precedence if it exists, so that tests use the configured ROCm.
static char *find_rocm(const char *configured_path)
{
    const char *candidates[] = {configured_path, g_getenv("ROCM_PATH"), g_getenv("ROCM_HOME"),
                                g_getenv("HIP_PATH")};
    for (guint i = 0; i < G_N_ELEMENTS(candidates); i++)
        if (candidates[i] && g_file_test(candidates[i], G_FILE_TEST_IS_DIR))
            return g_canonicalize_filename(candidates[i], nullptr);
    for (const char *const *tool = LR_STRV("hipcc", "rocminfo", "rocm_agent_enumerator"); *tool;
         tool++) {
        g_autofree char *found = g_find_program_in_path(*tool);
        g_autofree char *real = found ? realpath(found, nullptr) : nullptr;
        if (real)
            return g_canonicalize_filename("../..", real);
    }
    return g_file_test("/opt/rocm", G_FILE_TEST_IS_DIR) ? g_strdup("/opt/rocm") : nullptr;
}

static bool is_debug_build(const LrRcclBuild *rccl)
{
    json_t *flags = lr_rccl_get_setting(rccl, LR_RCCL_SECTION, "install_flags");
    for (size_t i = 0; i < json_array_size(flags); i++)
        if (g_strv_contains(LR_STRV("--debug", "--debug-fast"),
                            json_string_value(json_array_get(flags, i))))
            return true;
    json_t *type = lr_rccl_get_setting(rccl, LR_RCCL_SECTION, "build_type");
    return rccl->options->coverage || g_strcmp0(json_string_value(type), "debug") == 0;
}

static bool find_build_dir(LrRcclBuild *rccl, GError **error)
{
    const char *configured[] = {rccl->options->build_dir, g_getenv("RCCL_LIB_PATH"),
                                g_getenv("RCCL_BUILD_DIR")};
    for (guint i = 0; i < G_N_ELEMENTS(configured); i++) {
        if (!configured[i] || !*configured[i])
            continue;
        g_autofree char *unset = nullptr;
        g_autofree char *expanded =
            lr_env_expand(rccl->plan->expansion_environment, configured[i], &unset);
        if (unset)
            return lr_fail(error, "RCCL build directory %s needs the variable %s, which is not set",
                           configured[i], unset);
        rccl->build_dir = g_canonicalize_filename(expanded, nullptr);
        rccl->prebuilt = true;
        return true;
    }
    g_autofree char *directory = g_build_filename(
        rccl->plan->workdir, "build", is_debug_build(rccl) ? "debug" : "release", nullptr);
    g_autofree char *library = g_build_filename(directory, "librccl.so", nullptr);
    json_t *root = rccl->config->root;
    if (json_object_get(root, LR_RCCL_SECTION) || json_object_get(root, LR_RCCL_TESTS_SECTION) ||
        rccl->options->coverage || g_file_test(library, G_FILE_TEST_EXISTS))
        rccl->build_dir = g_steal_pointer(&directory);
    return true;
}

LrRcclBuild *lr_rccl_new(const LrRcclOptions *options, const LrConfig *config, const LrPlan *plan,
                         GError **error)
{
    g_autoptr(LrRcclBuild) rccl = g_new(LrRcclBuild, 1);
    *rccl = (LrRcclBuild){.options = options, .config = config, .plan = plan};
    if (!find_build_dir(rccl, error))
        return nullptr;
    if (rccl->build_dir || plan->rocm_path)
        rccl->rocm_root = find_rocm(plan->rocm_path);
    return g_steal_pointer(&rccl);
}

void lr_rccl_free(LrRcclBuild *rccl)
{
    g_free(rccl->build_dir);
    g_free(rccl->rocm_root);
    json_decref(rccl->coverage);
    g_free(rccl);
}

static void append_directory(GString *path, const char *directory, const char *suffix)
{
    if (directory && *directory)
        g_string_append_printf(path, "%s%s%s", path->len ? ":" : "", directory, suffix);
}

GStrv lr_rccl_extend_environment(const LrRcclBuild *rccl, const char *directory, GStrv environment)
{
    const char *configured = g_environ_getenv(environment, "LD_LIBRARY_PATH");
    g_autoptr(GString) path = g_string_new(nullptr);
    append_directory(path, rccl->build_dir, "");
    append_directory(path, configured, "");
    if (!configured || *configured)
        append_directory(path, g_getenv("LD_LIBRARY_PATH"), "");
    append_directory(path, rccl->rocm_root, "/lib");
    append_directory(path, rccl->plan->mpi_path, "/lib");
    if (path->len)
        environment = g_environ_setenv(environment, "LD_LIBRARY_PATH", path->str, true);

    const char *type = json_string_value(lr_rccl_get_setting(rccl, LR_RCCL_SECTION, "build_type"));
    if (type)
        environment = g_environ_setenv(environment, "RCCL_BUILD_TYPE", type, false);
    if (!rccl->options->coverage)
        return environment;
    g_autofree char *profiles =
        lr_rccl_build_path(directory ?: "OUTPUT", LR_RAW_PROFILES "/rccl_tests_%h_%p_%m.profraw");
    return g_environ_setenv(environment, "LLVM_PROFILE_FILE", profiles, true);
}
