#include "launch/process/process_spec.h"

#include "launch/process/process_tree.h"
#include "util/temp_directory.h"

#include <string.h>

// In a container these name the image's directories, which the launcher on the host must not use.
static bool is_search_path(const char *name)
{
    return g_strv_contains(LR_STRV("PATH", "LD_LIBRARY_PATH", "LD_PRELOAD"), name);
}

LrProcessSpec *lr_process_spec_new(const LrJob *job)
{
    LrProcessSpec *spec = g_new0(LrProcessSpec, 1);
    spec->id = lr_process_tree_new_id();
    spec->argv = lr_argv_new();
    spec->shown_environment = g_string_new(nullptr);
    spec->remote_prefixes = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    spec->environment = g_get_environ();
    for (const char *const *entry = job->environment; entry && *entry; entry++) {
        const char *value = strchr(*entry, '=') + 1;
        g_autofree char *name = g_strndup(*entry, value - 1 - *entry);
        if (!job->container || !is_search_path(name))
            lr_process_spec_setenv(spec, name, *value ? value : nullptr);
    }
    if (job->container)
        lr_process_spec_carry_environment(spec, job);
    lr_process_spec_setenv(spec, LR_JOB_VARIABLE, spec->id);
    return spec;
}

void lr_process_spec_free(LrProcessSpec *spec)
{
    if (spec->temp_directory)
        lr_remove_tree(spec->temp_directory);
    g_free(spec->id);
    g_ptr_array_unref(spec->argv);
    g_string_free(spec->shown_environment, true);
    g_ptr_array_unref(spec->remote_prefixes);
    g_strfreev(spec->environment);
    g_free(spec->slurm_job_name);
    g_free(spec->temp_directory);
    g_free(spec->error_message);
    g_free(spec);
}

void lr_process_spec_setenv(LrProcessSpec *spec, const char *name, const char *value)
{
    spec->environment = value ? g_environ_setenv(spec->environment, name, value, true)
                              : g_environ_unsetenv(spec->environment, name);
}

void lr_process_spec_setenv_default(LrProcessSpec *spec, const char *name, const char *value)
{
    if (g_environ_getenv(spec->environment, name))
        return;
    lr_process_spec_setenv(spec, name, value);
    g_autofree char *quoted = lr_shell_quote(value);
    g_string_append_printf(spec->shown_environment, "%s=%s ", name, quoted);
}

void lr_process_spec_carry_variable(LrProcessSpec *spec, const char *name, const char *value)
{
    static const char identifier_characters[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_";
    if (!*name || g_ascii_isdigit(*name) || name[strspn(name, identifier_characters)])
        return;
    g_autofree char *carrier = g_strconcat(LR_CARRIER_PREFIX, name, nullptr);
    lr_process_spec_setenv(spec, carrier, value);
}

void lr_process_spec_carry_inherited(LrProcessSpec *spec, const char *name)
{
    g_autofree char *carrier = g_strconcat(LR_CARRIER_PREFIX, name, nullptr);
    const char *value = g_environ_getenv(spec->environment, name);
    if (value && !g_environ_getenv(spec->environment, carrier))
        lr_process_spec_carry_variable(spec, name, value);
}

void lr_process_spec_carry_environment(LrProcessSpec *spec, const LrJob *job)
{
    for (const char *const *entry = job->environment; entry && *entry; entry++) {
        g_auto(GStrv) parts = g_strsplit(*entry, "=", 2);
        if (*parts[1])
            lr_process_spec_carry_variable(spec, parts[0], parts[1]);
    }
}

GPtrArray *lr_process_spec_list_carriers(const LrProcessSpec *spec)
{
    GPtrArray *names = lr_argv_new();
    for (char **entry = spec->environment; *entry; entry++)
        if (g_str_has_prefix(*entry, LR_CARRIER_PREFIX))
            lr_argv_add(names, "%.*s", (int)strcspn(*entry, "="), *entry);
    return names;
}

void lr_process_spec_add_remote_prefix(LrProcessSpec *spec, const char *const *before,
                                       const char *host, const char *const *after)
{
    GPtrArray *prefix = lr_argv_new();
    lr_argv_extend(prefix, before);
    lr_argv_add(prefix, "%s", host);
    lr_argv_extend(prefix, after);
    g_ptr_array_add(spec->remote_prefixes, prefix);
}

char *lr_process_spec_describe(const LrProcessSpec *spec)
{
    g_autofree char *command = lr_argv_format(lr_argv_get_strv(spec->argv));
    return g_strconcat(spec->shown_environment->str, command, nullptr);
}
