#include "cli/help.h"

#include <stdio.h>

constexpr int WIDTH = 100;
constexpr int FLAG_COLUMN = 30;

static const LrCommand program = {
    .operands = "COMMAND [OPTION...]",
    .summary = "Test, evaluate and report on the interconnect of a GPU cluster",
    .description = "Runs interconnect tests through mpirun, Slurm or Kubernetes, evaluates them "
                   "against speed-of-light targets, names the node or link at fault, and writes a "
                   "report that opens anywhere. 'linerate COMMAND --help' describes a command.",
    .examples = {{"Measure the local host with the built-in MPI probe", "linerate run"},
                 {"Evaluate logs against the hardware",
                  "linerate report logs/ --hardware gpu=h100,nics=8,nic_gbps=400"},
                 {"Accept a cluster, or find its slow node", "linerate validate --slurm"}},
};

static const char *const statuses[][2] = {
    {"0", "Something was tested and nothing failed"},
    {"1", "A test, gate or node failed, or nothing could be evaluated"},
    {"2", "The command could not do its work"},
    {"128+n", "Terminated by signal n, after saving what was finished"},
};

// How each element of a manual is printed.
typedef struct {
    void (*heading)(const char *title);
    void (*paragraph)(const char *text);
    void (*item)(const char *term, const char *text);
    void (*example)(const LrExample *example);
} Style;

static void print_wrapped(const char *text, int indent)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    int column = indent;
    for (char **word = words; *word; word++) {
        if (word != words && column + 1 + (int)strlen(*word) > WIDTH)
            column = printf("\n%*s", indent, "") - 1;
        else if (word != words)
            column += printf(" ");
        column += printf("%s", *word);
    }
    putchar('\n');
}

static void print_text_heading(const char *title)
{
    printf("\n%s:\n", title);
}

static void print_text_paragraph(const char *text)
{
    printf("  ");
    print_wrapped(text, 2);
}

static void print_text_item(const char *term, const char *text)
{
    int column = printf("  %s", term);
    if (column + 2 > FLAG_COLUMN)
        column = printf("\n") - 1;
    printf("%*s", FLAG_COLUMN - column, "");
    print_wrapped(text, FLAG_COLUMN);
}

static void print_text_example(const LrExample *example)
{
    printf("  # %s\n  %s\n", example->comment, example->command);
}

static void print_man_paragraph(const char *text)
{
    printf("\\&");
    for (const char *c = text; *c; c++) {
        if (*c == '\'')
            printf("\\(aq");
        else if (*c == '\\')
            printf("\\e");
        else
            printf(*c == '-' ? "\\%c" : "%c", *c);
    }
    putchar('\n');
}

static void print_man_heading(const char *title)
{
    g_autofree char *upper = g_ascii_strup(title, -1);
    printf(".SH \"%s\"\n", upper);
}

static void print_man_item(const char *term, const char *text)
{
    printf(".TP\n.B\n");
    print_man_paragraph(term);
    print_man_paragraph(text);
}

static void print_man_example(const LrExample *example)
{
    printf(".TP\n");
    print_man_paragraph(example->comment);
    printf(".B\n");
    print_man_paragraph(example->command);
}

static void print_flags(const LrFlagGroup *group, const Style *style)
{
    style->heading(group->title);
    for (const GOptionEntry *flag = group->entries; flag->long_name; flag++) {
        if (flag->flags & G_OPTION_FLAG_HIDDEN)
            continue;
        g_autoptr(GString) term = g_string_new(nullptr);
        if (flag->short_name)
            g_string_append_printf(term, "-%c, ", flag->short_name);
        g_string_append_printf(term, "--%s", flag->long_name);
        if (flag->arg_description)
            g_string_append_printf(term, " %s", flag->arg_description);
        style->item(term->str, flag->description);
    }
}

static void print_manual(const LrCommand *command, const Style *style)
{
    g_autoptr(GString) usage = g_string_new("linerate");
    if (command->name)
        g_string_append_printf(usage, " %s", command->name);
    if (command->flags[0].entries)
        g_string_append(usage, " [OPTION...]");
    if (command->operands)
        g_string_append_printf(usage, " %s", command->operands);
    style->heading("Usage");
    style->paragraph(usage->str);
    style->heading("Description");
    style->paragraph(command->description);

    if (command == &program) {
        style->heading("Commands");
        for (const LrCommand *const *each = lr_commands; *each; each++)
            style->item((*each)->name, (*each)->summary);
        style->heading("Exit status");
        for (guint i = 0; i < G_N_ELEMENTS(statuses); i++)
            style->item(statuses[i][0], statuses[i][1]);
    }
    for (guint i = 0; i < G_N_ELEMENTS(command->flags) && command->flags[i].entries; i++)
        print_flags(&command->flags[i], style);
    style->heading("Examples");
    for (guint i = 0; i < G_N_ELEMENTS(command->examples) && command->examples[i].command; i++)
        style->example(&command->examples[i]);
}

void lr_help_print(const LrCommand *command)
{
    static const Style style = {print_text_heading, print_text_paragraph, print_text_item,
                                print_text_example};
    command = command ? command : &program;
    printf("%s\n", command->summary);
    print_manual(command, &style);
}

void lr_help_print_man(const LrCommand *command)
{
    static const Style style = {print_man_heading, print_man_paragraph, print_man_item,
                                print_man_example};
    g_autofree char *name = g_strjoin("-", "linerate", command ? command->name : nullptr, nullptr);
    command = command ? command : &program;
    printf(".TH %s 1 \"\" \"linerate %s\"\n.SH NAME\n%s \\- %s\n", name, LR_VERSION, name,
           command->summary);
    print_manual(command, &style);
}

void lr_help_print_completion()
{
    printf("_linerate() {\n  local words='' word=${COMP_WORDS[COMP_CWORD]}\n"
           "  case $COMP_CWORD:${COMP_WORDS[1]}:$word in\n  1:*) words='--help --version");
    for (const LrCommand *const *command = lr_commands; *command; command++)
        printf(" %s", (*command)->name);
    for (const LrCommand *const *command = lr_commands; *command; command++) {
        printf("' ;;\n  *:%s:-*) words='--help", (*command)->name);
        for (guint i = 0; i < G_N_ELEMENTS((*command)->flags); i++)
            for (const GOptionEntry *flag = (*command)->flags[i].entries; flag && flag->long_name;
                 flag++)
                if (!(flag->flags & G_OPTION_FLAG_HIDDEN))
                    printf(" --%s", flag->long_name);
    }
    printf("' ;;\n  esac\n  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n}\n"
           "complete -o default -F _linerate linerate\n");
}
