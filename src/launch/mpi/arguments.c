#include "launch/mpi/arguments.h"

#include <string.h>

// An option with its values, or else any single argument.
typedef struct {
    const char *const *arguments;
    guint count;
    char *key; // what it sets: "bind-to", "mca btl"; null for an unknown option
    const char *value;
} Option;

static const char *const mca_options[] = {"mca", "gmca", "omca", "prtemca", "pmixmca", nullptr};
static const char *const single_value_options[] = {"bind-to",       "map-by", "rank-by", "launcher",
                                                   "launcher-exec", "wdir",   nullptr};

static const char *get_option_name(const char *argument)
{
    return *argument == '-' ? argument + strspn(argument, "-") : "";
}

static Option parse_option(const char *const *arguments)
{
    const char *name = get_option_name(arguments[0]);
    if (g_strv_contains(mca_options, name) && arguments[1] && arguments[2])
        return (Option){arguments, 3, g_strconcat("mca ", arguments[1], nullptr), arguments[2]};
    const char *equals = strchr(name, '=');
    g_autofree char *key = g_strndup(name, strcspn(name, "="));
    if (!g_strv_contains(single_value_options, key) || (!equals && !arguments[1]))
        return (Option){arguments, 1, nullptr, nullptr};
    return (Option){arguments, equals ? 1 : 2, g_steal_pointer(&key),
                    equals ? equals + 1 : arguments[1]};
}

static void clear_option(gpointer option)
{
    g_free(((Option *)option)->key);
}

static GArray *parse_options(const char *const *arguments)
{
    GArray *options = g_array_new(false, false, sizeof(Option));
    g_array_set_clear_func(options, clear_option);
    while (arguments && *arguments) {
        Option option = parse_option(arguments);
        g_array_append_val(options, option);
        arguments += option.count;
    }
    return options;
}

static const Option *find_last_option(const GArray *options, const char *key)
{
    for (guint i = options->len; i-- > 0;)
        if (g_strcmp0(g_array_index(options, Option, i).key, key) == 0)
            return &g_array_index(options, Option, i);
    return nullptr;
}

GPtrArray *lr_mpi_args_merge(const char *const *arguments)
{
    g_autoptr(GArray) options = parse_options(arguments);
    GPtrArray *merged = lr_argv_new();
    for (guint i = 0; i < options->len; i++) {
        const Option *option = &g_array_index(options, Option, i);
        if (!option->key || find_last_option(options, option->key) == option)
            for (guint k = 0; k < option->count; k++)
                lr_argv_add(merged, "%s", option->arguments[k]);
    }
    return merged;
}

const char *lr_mpi_args_find_value(const char *const *arguments, const char *key)
{
    g_autoptr(GArray) options = parse_options(arguments);
    const Option *option = find_last_option(options, key);
    return option ? option->value : nullptr;
}

bool lr_mpi_args_has_host_option(const char *const *arguments)
{
    for (; arguments && *arguments; arguments++) {
        const char *name = get_option_name(*arguments);
        g_autofree char *key = g_strndup(name, strcspn(name, "="));
        if (g_strv_contains(
                LR_STRV("H", "host", "hosts", "hostfile", "machinefile", "f", "rankfile", "rf"),
                key))
            return true;
    }
    return false;
}

// Parses `-x NAME[=VALUE]`, `-env NAME VALUE` or `-genv NAME VALUE`, and carries the variable to
// the ranks. Returns the number of arguments consumed; 0 if `arguments` does not start with an
// export.
static guint consume_export(const char *const *arguments, LrProcessSpec *spec)
{
    if (g_str_equal(arguments[0], "-x") && arguments[1]) {
        g_auto(GStrv) parts = g_strsplit(arguments[1], "=", 2);
        if (parts[0] && parts[1])
            lr_process_spec_carry_variable(spec, parts[0], parts[1]);
        else if (parts[0])
            lr_process_spec_carry_inherited(spec, parts[0]);
        return 2;
    }
    if (!g_strv_contains(LR_STRV("-env", "-genv"), arguments[0]) || !arguments[1] ||
        !arguments[2] || strchr(arguments[1], '='))
        return 0;
    lr_process_spec_carry_variable(spec, arguments[1], arguments[2]);
    return 3;
}

void lr_mpi_args_carry_exports(const char *const *arguments, LrProcessSpec *spec)
{
    while (arguments && *arguments)
        arguments += consume_export(arguments, spec) ?: 1;
}

GPtrArray *lr_mpi_args_to_environment(const char *const *arguments, LrProcessSpec *spec)
{
    GPtrArray *remaining = lr_argv_new();
    while (arguments && *arguments) {
        guint count = consume_export(arguments, spec);
        Option option = parse_option(arguments);
        if (option.count == 3) {
            g_autofree char *name = g_strconcat("OMPI_MCA_", arguments[1], nullptr);
            lr_process_spec_setenv(spec, name, nullptr);
            lr_process_spec_setenv_default(spec, name, option.value);
            lr_process_spec_carry_variable(spec, name, option.value);
        } else if (!count &&
                   !(g_strcmp0(option.key, "bind-to") == 0 && g_str_equal(option.value, "none"))) {
            for (guint k = 0; k < option.count; k++)
                lr_argv_add(remaining, "%s", arguments[k]);
        }
        arguments += count ?: option.count;
        clear_option(&option);
    }
    return remaining;
}
