#include "compat/import/import.h"
#include "cli/command.h"
#include "util/format.h"
#include "util/log.h"

#include <stdio.h>

static int run_import(const char *const *operands, GError **error)
{
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    guint lost_count = 0;
    g_autofree char *config = lr_import_configs(operands, notes, &lost_count, error);
    LR_FOREACH (char, note, notes)
        lr_log_message("%s", note);
    if (!config)
        return LR_EXIT_ERROR;
    puts(config);
    if (!lost_count)
        return LR_EXIT_PASS;
    lr_log_message(
        "%u threshold%s could not be imported: add the missing gates before you use the config",
        lost_count, lr_get_plural_suffix(lost_count));
    return LR_EXIT_FAIL;
}

const LrCommand lr_command_import = {
    .name = "import",
    .operands = "FILE...",
    .summary = "Convert the configs of CVS, CloudAI or AMD's Kubernetes validation",
    .description =
        "Reads CVS's RCCL configs and cluster.json, CloudAI's system, test and scenario files, or "
        "the ConfigMaps of AMD's cluster validation, and prints one config as JSON. Omitted "
        "settings are listed on standard error. The exit status is 1 if a threshold was lost. "
        "No password is copied.",
    .examples = {{"Move from CVS", "linerate import rccl_config.json cluster.json > linerate.json"},
                 {"Move from CloudAI",
                  "linerate import system.toml test/*.toml scenario.toml > linerate.json"}},
    .run = run_import,
};
