#include "cli/resume.h"

#include "cli/flags.h"
#include "launch/host_file.h"
#include "rundir/run_reader.h"
#include "secrets/secrets.h"
#include "util/json.h"

// Changing one of these would mix the results of two different runs in one journal.
static const char *const immutable_flags[] = {
    "system",     "suite-name", "test-name",       "scope",     "skip-mpi-check",
    "skip-tests", "sol",        "hardware",        "tolerance", "min-attainment",
    "all-pairs",  "build-dir",  "coverage-report", "container", nullptr,
};
// These apply to one invocation only.
static const char *const transient_flags[] = {"resume", "output", "dry-run", "verbose", nullptr};

// null for a flag that was not given.
static json_t *encode_flag(const GOptionEntry *flag)
{
    switch (flag->arg) {
    case G_OPTION_ARG_NONE:
        return *(gboolean *)flag->arg_data ? json_true() : nullptr;
    case G_OPTION_ARG_INT:
        return *(int *)flag->arg_data >= 0 ? json_integer(*(int *)flag->arg_data) : nullptr;
    case G_OPTION_ARG_FILENAME:
        return *(char **)flag->arg_data ? lr_json_from_string(*(char **)flag->arg_data) : nullptr;
    case G_OPTION_ARG_FILENAME_ARRAY: {
        const char *const *values = *(const char *const **)flag->arg_data;
        return values ? lr_json_from_strv(values, -1) : nullptr;
    }
    default:
        return nullptr;
    }
}

static void set_flag(const GOptionEntry *flag, json_t *value)
{
    if (flag->arg == G_OPTION_ARG_NONE)
        *(gboolean *)flag->arg_data = json_is_true(value);
    else if (flag->arg == G_OPTION_ARG_INT)
        *(int *)flag->arg_data = (int)json_integer_value(value);
    else if (flag->arg == G_OPTION_ARG_FILENAME)
        *(char **)flag->arg_data = g_strdup(json_string_value(value));
    else if (flag->arg == G_OPTION_ARG_FILENAME_ARRAY)
        *(GStrv *)flag->arg_data = lr_json_to_strv(value);
}

// The placeholder in a flag's help text says whether its value is a path.
static bool takes_path(const GOptionEntry *flag)
{
    for (const char *const *kind = LR_STRV("FILE", "DIR", "PATH"); *kind; kind++)
        if (flag->arg_description && g_str_has_prefix(flag->arg_description, *kind))
            return true;
    return false;
}

static char *resolve_path(const GOptionEntry *flag, const char *value, const char *directory)
{
    if (g_str_equal(flag->long_name, "hosts"))
        return lr_hosts_resolve_path(value, directory);
    // "$" and "~" are expanded later.
    bool is_relative = takes_path(flag) && *value && !strchr("/$~", *value);
    return is_relative ? g_canonicalize_filename(value, directory) : g_strdup(value);
}

// A copy of `value` whose relative paths are resolved against `directory`.
static json_t *resolve_paths(const GOptionEntry *flag, json_t *value, const char *directory)
{
    if (json_is_string(value)) {
        g_autofree char *path = resolve_path(flag, json_string_value(value), directory);
        return json_string_nocheck(path);
    }
    if (!json_is_array(value))
        return json_incref(value);
    json_t *paths = json_array();
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_append_new(paths, resolve_paths(flag, json_array_get(value, i), directory));
    return paths;
}

static char *format_flag_value(json_t *value)
{
    if (json_is_string(value))
        return g_strdup(json_string_value(value));
    return value ? json_dumps(value, JSON_ENCODE_ANY) : g_strdup("(not set)");
}

static bool check_unchanged(const GOptionEntry *flag, json_t *given, json_t *recorded,
                            GError **error)
{
    g_autoptr(json_t) given_paths = resolve_paths(flag, given, nullptr);
    g_autoptr(json_t) recorded_paths = resolve_paths(flag, recorded, lr_run_options.base_directory);
    if (json_equal(given_paths, recorded_paths))
        return true;
    g_autofree char *given_text = format_flag_value(given_paths);
    g_autofree char *recorded_text = format_flag_value(recorded_paths);
    return lr_fail(error, "--%s=%s differs from the recorded value %s, and cannot change on resume",
                   flag->long_name, given_text, recorded_text);
}

static bool restore_flag(const GOptionEntry *flag, json_t *recorded, GError **error)
{
    g_autoptr(json_t) given = encode_flag(flag);
    if (given)
        return !g_strv_contains(immutable_flags, flag->long_name) ||
               check_unchanged(flag, given, recorded, error);
    if (!recorded || g_strv_contains(transient_flags, flag->long_name))
        return true;
    if (json_is_string(recorded) && strstr(json_string_value(recorded), LR_MASK))
        return lr_fail(error, "--%s contained a secret, so specify it again", flag->long_name);
    const char *directory = lr_run_options.base_directory;
    g_autoptr(json_t) value =
        directory ? resolve_paths(flag, recorded, directory) : json_incref(recorded);
    set_flag(flag, value);
    return true;
}

static bool set_base_directory(const char *recorded, GError **error)
{
    g_autofree char *current = g_get_current_dir();
    g_autofree char *current_as_recorded = g_utf8_make_valid(current, -1);
    if (!recorded || g_str_equal(recorded, current_as_recorded))
        return true;
    lr_run_options.base_directory = g_strdup(recorded);
    return g_file_test(recorded, G_FILE_TEST_IS_DIR) ||
           lr_fail(error, "the run was started in %s, which is no longer a directory", recorded);
}

static bool is_same_directory(const char *a, const char *b)
{
    g_autofree char *first = realpath(a, nullptr);
    g_autofree char *second = realpath(b, nullptr);
    return g_strcmp0(first, second) == 0;
}

static json_t *load_header(const LrCommand *command, GError **error)
{
    const char *directory = lr_run_options.resume, *output = lr_pipeline_options.output;
    if (!lr_run_directory_exists(directory)) {
        lr_fail(error, "it contains no run.json");
        return nullptr;
    }
    g_autoptr(json_t) header = lr_run_load_header(directory, error);
    if (!header)
        return nullptr;
    const char *recorded_command = json_string_value(json_object_get(header, "command"));
    if (!g_str_equal(recorded_command, command->name))
        lr_fail(error, "it was started by 'linerate %s'", recorded_command);
    else if (output && !is_same_directory(output, directory))
        lr_fail(error, "--output=%s is another directory, and a run cannot move", output);
    else if (set_base_directory(json_string_value(json_object_get(header, "directory")), error))
        return g_steal_pointer(&header);
    return nullptr;
}

static bool resolve_flags(const LrCommand *command, json_t **validation, GError **error)
{
    g_autoptr(json_t) header = nullptr;
    if (lr_run_options.resume && !(header = load_header(command, error)))
        return false;
    json_t *recorded = json_object_get(header, "flags");
    lr_run_options.flags = json_object();
    for (guint i = 0; i < G_N_ELEMENTS(command->flags); i++)
        for (const GOptionEntry *flag = command->flags[i].entries; flag && flag->long_name;
             flag++) {
            if (header && !restore_flag(flag, json_object_get(recorded, flag->long_name), error))
                return false;
            json_object_set_new(lr_run_options.flags, flag->long_name, encode_flag(flag));
        }
    if (validation)
        *validation = json_incref(json_object_get(header, "validation"));
    return true;
}

bool lr_flags_resolve(const LrCommand *command, json_t **validation, GError **error)
{
    if (resolve_flags(command, validation, error))
        return true;
    g_prefix_error(error, "cannot resume %s: ", lr_run_options.resume);
    return false;
}
