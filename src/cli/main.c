#include "cli/flags.h"
#include "cli/help.h"
#include "util/argv.h"
#include "util/installation.h"
#include "util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

const LrCommand *const lr_commands[] = {
    &lr_command_run,      &lr_command_report,
    &lr_command_validate, &lr_command_inventory,
    &lr_command_history,  &lr_command_parse,
    &lr_command_check,    &lr_command_import,
    &lr_command_schema,   nullptr,
};

static const LrCommand *find_command(const char *name)
{
    for (const LrCommand *const *command = lr_commands; *command; command++)
        if (g_strcmp0(name, (*command)->name) == 0)
            return *command;
    return nullptr;
}

// The flag that `name` is the full name or a unique prefix of; else null.
static const GOptionEntry *find_flag(const LrCommand *command, const char *name, gsize length)
{
    const GOptionEntry *found = nullptr;
    guint match_count = 0;
    for (guint i = 0; i < G_N_ELEMENTS(command->flags); i++)
        for (const GOptionEntry *flag = command->flags[i].entries; flag && flag->long_name;
             flag++) {
            if (strncmp(flag->long_name, name, length) != 0)
                continue;
            if (flag->long_name[length] == '\0')
                return flag;
            found = flag;
            match_count++;
        }
    return match_count == 1 ? found : nullptr;
}

// The flag of that letter, if it takes a value; else null.
static const GOptionEntry *find_short_flag(const LrCommand *command, char letter)
{
    for (guint i = 0; i < G_N_ELEMENTS(command->flags) && letter; i++)
        for (const GOptionEntry *flag = command->flags[i].entries; flag && flag->long_name; flag++)
            if (flag->short_name == letter && flag->arg != G_OPTION_ARG_NONE)
                return flag;
    return nullptr;
}

// The RCCL test runner accepts any unique prefix of a flag, and a value attached to its letter, as
// in -j4. Its users' scripts rely on that.
static void expand_flag_abbreviations(const LrCommand *command, GStrv tokens)
{
    for (char **token = tokens; *token && !g_str_equal(*token, "--"); token++) {
        if (**token != '-')
            continue;
        bool is_long = (*token)[1] == '-';
        const char *end = is_long ? strchrnul(*token, '=') : *token + strnlen(*token, 2);
        const GOptionEntry *flag = is_long ? find_flag(command, *token + 2, end - *token - 2)
                                           : find_short_flag(command, (*token)[1]);
        if (!flag)
            continue;
        bool value_follows = flag->arg != G_OPTION_ARG_NONE && !*end && token[1];
        char *expanded =
            g_strconcat("--", flag->long_name, *end && *end != '=' ? "=" : "", end, nullptr);
        g_free(*token);
        *token = expanded;
        token += value_follows;
    }
}

static bool check_operands(const LrCommand *command, GStrv operands, GError **error)
{
    if (command->operands && *command->operands == '[')
        return true;
    if (command->operands && !operands[0])
        return lr_fail(error, "%s is missing", command->operands);
    if (command->operands && g_str_has_suffix(command->operands, "..."))
        return true;
    const char *extra = operands[command->operands ? 1 : 0];
    return !extra || lr_fail(error, "unexpected argument '%s'", extra);
}

static char *format_command_line(char **arguments)
{
    GString *line = g_string_new("linerate");
    for (; *arguments; arguments++) {
        g_autofree char *quoted = lr_shell_quote(*arguments);
        g_string_append_printf(line, " %s", quoted);
    }
    return g_string_free(line, false);
}

static int run_command(const LrCommand *command, char **arguments, GError **error)
{
    gboolean help = false;
    g_auto(GStrv) operands = nullptr;
    const GOptionEntry common[] = {
        {"help", 'h', 0, LR_SWITCH(help), nullptr, nullptr},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &operands, nullptr, nullptr},
        {},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(nullptr);
    g_option_context_set_help_enabled(context, false);
    g_option_context_add_main_entries(context, common, nullptr);
    for (guint i = 0; i < G_N_ELEMENTS(command->flags) && command->flags[i].entries; i++)
        g_option_context_add_main_entries(context, command->flags[i].entries, nullptr);

    g_auto(GStrv) tokens = g_strdupv(arguments);
    expand_flag_abbreviations(command, tokens);
    g_autoptr(GError) usage = nullptr;
    bool parsed = g_option_context_parse_strv(context, &tokens, &usage);
    if (parsed && help) {
        lr_help_print(command);
        return LR_EXIT_PASS;
    }
    if (!operands)
        operands = g_new0(char *, 1);
    if (!parsed || !check_operands(command, operands, &usage)) {
        lr_fail(error, "%s; see 'linerate %s --help'", usage->message, command->name);
        return LR_EXIT_ERROR;
    }
    g_autofree char *command_line = format_command_line(arguments);
    lr_pipeline_options.view.command_line = command_line;
    return command->run((const char *const *)operands, error);
}

static int dispatch_command(char **arguments, GError **error)
{
    const char *name = arguments[0];
    const LrCommand *command = find_command(name);
    if (command)
        return run_command(command, arguments, error);

    if (!name)
        lr_fail(error, "a command is missing; see 'linerate --help'");
    else if (g_strv_contains((const char *[]){"--help", "-h", "help", nullptr}, name))
        lr_help_print(find_command(arguments[1]));
    else if (g_str_equal(name, "--version"))
        printf("linerate %s\n", LR_VERSION);
    else if (g_str_equal(name, "--man"))
        lr_help_print_man(find_command(arguments[1]));
    else if (g_str_equal(name, "--bash-completion"))
        lr_help_print_completion();
    else if (g_file_test(name, G_FILE_TEST_EXISTS))
        lr_fail(error, "'%s' is a path, not a command; 'linerate report PATH' evaluates logs",
                name);
    else
        lr_fail(error, "unknown command '%s'; see 'linerate --help'", name);
    return LR_EXIT_PASS;
}

static void on_write_signal([[maybe_unused]] int signal)
{
}

// A file that we open would otherwise reuse a closed stream's descriptor and receive its output.
static void fill_closed_streams()
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return;
}

int main([[maybe_unused]] int argc, char **argv)
{
    fill_closed_streams();
    lr_installation_init();
    // A closed pipe or a size limit must not end a run. Unlike SIG_IGN, a handler is not inherited.
    signal(SIGPIPE, on_write_signal);
    signal(SIGXFSZ, on_write_signal);
    // A parent may have left SIGCHLD ignored, which would discard exit statuses.
    signal(SIGCHLD, SIG_DFL);

    g_autoptr(GError) error = nullptr;
    int status = dispatch_command(argv + 1, &error);
    if (!error && (fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
        lr_fail_errno(&error, "cannot write to standard output");
    if (!error)
        return status;

    g_auto(GStrv) lines = g_strsplit(g_strchomp(error->message), "\n", -1);
    for (char **line = lines; *line; line++)
        lr_log_message("linerate: %s", *line);
    return LR_EXIT_ERROR;
}
