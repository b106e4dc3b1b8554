#include "config/schema.h"
#include "cli/command.h"

#include <stdio.h>

static int print_schema([[maybe_unused]] const char *const *operands,
                        [[maybe_unused]] GError **error)
{
    json_dumpf(lr_schema_get_root(), stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    putchar('\n');
    return LR_EXIT_PASS;
}

const LrCommand lr_command_schema = {
    .name = "schema",
    .summary = "Print the config's JSON Schema",
    .description = "Prints the schema (draft-07) that configs are checked against. With it, an "
                   "editor completes keys and shows their descriptions.",
    .examples = {{"Save it for an editor", "linerate schema > linerate.schema.json"}},
    .run = print_schema,
};
