#include "workflow/validate.h"

#include "cli/command.h"
#include "cli/flags.h"
#include "cli/resume.h"

constexpr int MAX_JOBS = 4096;
constexpr int MAX_DURATION_DAYS = 30;
constexpr int SECONDS_PER_DAY = 86400;

static struct {
    gboolean slurm;
    gboolean kubernetes;
    char *partition;
    char *reservation;
    gboolean drain;
    gboolean undrain;
    char *max_drain;
    gboolean all_pairs;
    gboolean relative;
    char *stages;
    char *partners;
    char *duration;
    char *topology;
    char *jobs;
} flags;

static const GOptionEntry fleet_flags[] = {
    {"slurm", 0, 0, LR_SWITCH(flags.slurm),
     "Test the current allocation, or allocate idle nodes for the run", nullptr},
    {"partition", 0, 0, G_OPTION_ARG_FILENAME, &flags.partition,
     "Allocate the idle nodes of this Slurm partition", "NAME"},
    {"reservation", 0, 0, G_OPTION_ARG_FILENAME, &flags.reservation,
     "Allocate the idle nodes of this Slurm reservation", "NAME"},
    {"kubernetes", 0, 0, LR_SWITCH(flags.kubernetes),
     "Test the cluster's idle nodes that are due, and label them", nullptr},
    {"drain", 0, 0, LR_SWITCH(flags.drain), "Drain, taint or cordon failed nodes, with the reason",
     nullptr},
    {"undrain", 0, 0, LR_SWITCH(flags.undrain),
     "Also test the Slurm nodes that linerate drained, and resume those that pass", nullptr},
    {"max-drain", 0, 0, G_OPTION_ARG_FILENAME, &flags.max_drain,
     "Drain none if more than N fail (default: a tenth of the fleet, at least 1)", "N"},
    {"topology", 0, 0, G_OPTION_ARG_FILENAME, &flags.topology,
     "Lines of 'HOSTLIST SWITCH', topology.conf or topology.yaml (default: the scheduler's)",
     "FILE"},
    {"stages", 0, 0, G_OPTION_ARG_FILENAME, &flags.stages,
     "Run only these stages, separated by commas", "LIST"},
    LR_HISTORY_FLAG,
    {"relative", 0, 0, LR_SWITCH(flags.relative),
     "Pass nodes that match their peers, also without a target, hardware or baseline", nullptr},
    {"partners", 0, 0, G_OPTION_ARG_FILENAME, &flags.partners,
     "In pair and rail stages, test each node with N different nodes (default 3)", "N"},
    {"all-pairs", 0, 0, LR_SWITCH(flags.all_pairs),
     "Pair each node with every other, to find faults between two particular nodes", nullptr},
    {"duration", 0, 0, G_OPTION_ARG_FILENAME, &flags.duration,
     "Repeat the stages for this long as a burn-in, such as 30m or 8h", "TIME"},
    {"jobs", 'j', 0, G_OPTION_ARG_FILENAME, &flags.jobs,
     "Run at most N launches concurrently (default 128)", "N"},
    {},
};

static bool parse_integer_flag(const char *flag, const char *text, int min, int max, int *number,
                               GError **error)
{
    gint64 value = *number;
    if (text && !g_ascii_string_to_signed(text, 10, min, max, &value, nullptr))
        return lr_fail(error, "%s is '%s', not a number from %d to %d", flag, text, min, max);
    *number = (int)value;
    return true;
}

static bool parse_duration(const char *text, double *seconds, GError **error)
{
    static const struct {
        const char *suffix;
        int seconds;
    } units[] = {{"s", 1}, {"m", 60}, {"h", 3600}, {"d", SECONDS_PER_DAY}};
    char *suffix;
    double number = g_ascii_strtod(text, &suffix);
    for (guint i = 0; i < G_N_ELEMENTS(units); i++)
        if (g_str_equal(suffix, units[i].suffix))
            *seconds = number * units[i].seconds;
    return (*seconds > 0 && *seconds <= MAX_DURATION_DAYS * SECONDS_PER_DAY) ||
           lr_fail(error, "--duration is '%s', not a time such as 90s, 30m or 8h of up to %dd",
                   text, MAX_DURATION_DAYS);
}

static bool build_options(LrValidateOptions *options, GError **error)
{
    bool slurm = flags.slurm || flags.partition || flags.reservation || flags.undrain;
    if (slurm && flags.kubernetes)
        return lr_fail(error, "--kubernetes cannot be combined with --slurm, --partition, "
                              "--reservation or --undrain");
    int jobs = 0, max_drain = -1, partner_count = 0;
    const char *jobs_text = g_strcmp0(flags.jobs, "auto") == 0 ? nullptr : flags.jobs;
    if (!parse_integer_flag("--jobs", jobs_text, 1, MAX_JOBS, &jobs, error) ||
        !parse_integer_flag("--partners", flags.partners, 1, LR_MAX_PARTNER_COUNT, &partner_count,
                            error) ||
        !parse_integer_flag("--max-drain", flags.max_drain, 0, 1000000, &max_drain, error))
        return false;
    double duration_seconds = 0;
    if (flags.duration && !parse_duration(flags.duration, &duration_seconds, error))
        return false;
    *options = (LrValidateOptions){
        .run = &lr_run_options,
        .pipeline = &lr_pipeline_options,
        .provider_type = slurm              ? &lr_provider_slurm
                         : flags.kubernetes ? &lr_provider_kubernetes
                                            : nullptr,
        .provider = {.partition = flags.partition,
                     .reservation = flags.reservation,
                     .quarantine = flags.drain,
                     .undrain = flags.undrain,
                     .max_quarantined = max_drain},
        .topology_path = flags.topology,
        .stage_names = flags.stages,
        .relative = flags.relative,
        .partner_count = partner_count,
        .duration_seconds = duration_seconds,
        .all_pairs = flags.all_pairs,
        .max_jobs = jobs,
    };
    return true;
}

static int run_validate([[maybe_unused]] const char *const *operands, GError **error)
{
    g_autoptr(json_t) resumed_record = nullptr;
    LrValidateOptions options;
    if (!lr_flags_resolve(&lr_command_validate, &resumed_record, error) ||
        !build_options(&options, error))
        return LR_EXIT_ERROR;
    options.resumed_record = resumed_record;
    LrValidateResult result;
    if (!lr_validate(&options, &result, error))
        return LR_EXIT_ERROR;
    if (result.signal)
        return LR_EXIT_SIGNAL + result.signal;
    return result.passed ? LR_EXIT_PASS : LR_EXIT_FAIL;
}

const LrCommand lr_command_validate = {
    .name = "validate",
    .summary = "Test a fleet and name what is at fault",
    .description =
        "Runs the config's validation stages on all nodes at once, retests suspects with "
        "nodes that passed, and names the node, NIC, link or switch at fault. Without a "
        "config it runs an MPI probe on host memory between pairs. Results go to a new "
        "directory named by the time, unless --output names one.",
    .flags = {{"What runs where", lr_run_flags},
              {"The fleet", fleet_flags},
              {"Evaluation and reporting", lr_report_flags}},
    .examples = {{"Is one of these hosts slower than the rest?",
                  "linerate validate --hosts 'node[1-64]' --relative"},
                 {"Accept new nodes against their hardware's rates",
                  "linerate validate -c validate-nccl.yaml --reservation new -o acceptance"},
                 {"Check a partition's idle nodes, and drain those that fail",
                  "linerate validate -c validate-nccl.yaml --partition gpu --drain"}},
    .run = run_validate,
};
