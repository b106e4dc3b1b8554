#include "cli/command.h"
#include "cli/flags.h"
#include "cli/resume.h"
#include "workflow/validate.h"

constexpr int MAX_TOOL_TIMEOUT_SECONDS = 3600;

static struct {
    gboolean slurm;
    gboolean kubernetes;
    char *partition;
    char *reservation;
    GStrv sysroots;
    char *tool_timeout;
} flags;

static const GOptionEntry node_flags[] = {
    {"slurm", 0, 0, LR_SWITCH(flags.slurm),
     "Read the current allocation, or allocate the idle nodes", nullptr},
    {"partition", 0, 0, G_OPTION_ARG_FILENAME, &flags.partition,
     "Allocate the idle nodes of this Slurm partition", "NAME"},
    {"reservation", 0, 0, G_OPTION_ARG_FILENAME, &flags.reservation,
     "Allocate the idle nodes of this Slurm reservation", "NAME"},
    {"kubernetes", 0, 0, LR_SWITCH(flags.kubernetes),
     "Read the cluster's idle nodes, in the config's image", nullptr},
    {"sysroot", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &flags.sysroots,
     "Read captured trees (DIR/sys, DIR/proc), each as a node of its name", "DIR..."},
    {"tool-timeout", 0, 0, G_OPTION_ARG_FILENAME, &flags.tool_timeout,
     "Report nvidia-smi as hung after this time (default 30)", "SECONDS"},
    {},
};

static const GOptionEntry output_flags[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &lr_pipeline_options.output, "The output directory",
     "DIR"},
    {"hardware", 0, 0, G_OPTION_ARG_FILENAME, &lr_pipeline_options.overrides.hardware,
     "What each node must have, such as gpu=h100,nics=8,nic_gbps=400", "SPEC"},
    {},
};

// A shell expands `--sysroot captures/*` to one flag and further operands.
static bool add_sysroot_operands(const char *const *operands, GError **error)
{
    if (!*operands)
        return true;
    if (!flags.sysroots)
        return lr_fail(error, "unexpected argument '%s'; a captured tree needs --sysroot",
                       *operands);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)flags.sysroots);
    g_strv_builder_addv(builder, (const char **)operands);
    g_strfreev(flags.sysroots);
    flags.sysroots = g_strv_builder_end(builder);
    return true;
}

static bool select_provider(LrValidateOptions *options, GError **error)
{
    bool slurm = flags.slurm || flags.partition || flags.reservation;
    bool is_remote = slurm || flags.kubernetes || lr_run_options.hosts;
    if (slurm && flags.kubernetes)
        return lr_fail(
            error, "--kubernetes cannot be combined with --slurm, --partition or --reservation");
    if (flags.sysroots && is_remote)
        return lr_fail(error, "--sysroot cannot be combined with --hosts, --slurm or --kubernetes");
    // A prolog has SLURM_JOB_ID set too, so only flags and the config name other nodes.
    if (slurm || flags.kubernetes)
        options->provider_type = slurm ? &lr_provider_slurm : &lr_provider_kubernetes;
    else if (flags.sysroots)
        options->provider_type = &lr_provider_local;
    options->provider = (LrNodeProviderOptions){
        .partition = flags.partition,
        .reservation = flags.reservation,
        .sysroots = flags.sysroots,
        .is_read_only = true,
    };
    return true;
}

static int run_inventory(const char *const *operands, GError **error)
{
    g_autoptr(json_t) resumed_record = nullptr;
    if (!add_sysroot_operands(operands, error) ||
        !lr_flags_resolve(&lr_command_inventory, &resumed_record, error))
        return LR_EXIT_ERROR;
    guint64 tool_timeout = 0;
    if (flags.tool_timeout &&
        !g_ascii_string_to_unsigned(flags.tool_timeout, 10, 1, MAX_TOOL_TIMEOUT_SECONDS,
                                    &tool_timeout, nullptr)) {
        lr_fail(error, "--tool-timeout is '%s', not a number from 1 to %d", flags.tool_timeout,
                MAX_TOOL_TIMEOUT_SECONDS);
        return LR_EXIT_ERROR;
    }
    LrValidateOptions options = {
        .run = &lr_run_options,
        .pipeline = &lr_pipeline_options,
        .resumed_record = resumed_record,
        .inventory_only = &(LrInventoryOptions){flags.sysroots, (guint)tool_timeout},
    };
    LrValidateResult result;
    if (!select_provider(&options, error) || !lr_validate(&options, &result, error))
        return LR_EXIT_ERROR;
    if (result.signal)
        return LR_EXIT_SIGNAL + result.signal;
    return result.passed ? LR_EXIT_PASS : LR_EXIT_FAIL;
}

const LrCommand lr_command_inventory = {
    .name = "inventory",
    .operands = "[DIR...]",
    .summary = "Check the nodes' hardware, and compare them with each other",
    .description =
        "Reads each node's GPUs, RDMA ports, PCIe links, versions and error counters with a bash "
        "script. A defect fails the node; drift from like nodes is a warning. Without hosts it "
        "reads the local host. Results go to a new directory named by the time, unless --output "
        "names one.",
    .flags = {{"Nodes", node_flags},
              {"Launching", lr_run_flags},
              {"Checks and output", output_flags}},
    .examples = {{"Check the local host", "linerate inventory"},
                 {"Find the node that differs from the others",
                  "linerate inventory --hosts 'node[1-64]'"},
                 {"Check delivered nodes against the order",
                  "linerate inventory --reservation new --hardware gpu=h100,nics=8,nic_gbps=400"}},
    .run = run_inventory,
};
