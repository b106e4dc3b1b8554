#include "launch/mpi/openmpi.h"

#include "launch/mpi/arguments.h"
#include "launch/mpi/mpirun_private.h"
#include "launch/process/process_tree.h"
#include "launch/rank_command.h"
#include "launch/ssh_options.h"
#include "model/benchmark.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

// Above this many hosts, Open MPI's daemons start each other by default.
constexpr int MAX_FLAT_SPAWN_HOSTS = 64;
#define SESSION_DIRECTORY_VARIABLE "OMPI_MCA_orte_local_tmpdir_base"
#define SITE_PARAMETER_FILE "openmpi-mca-params.conf"
#define ENV_LIST_PARAMETER "mca_base_env_list"

// Where a user can set an MCA parameter, in order of precedence. Each may be null.
typedef struct {
    const char *const *arguments;
    GStrv environment;
    GStrv file_parameters;
} McaSources;

// The value of the first of `names` that is set; else null.
static const char *find_parameter(const McaSources *sources, const char *const *names)
{
    for (; *names; names++) {
        g_autofree char *key = g_strconcat("mca ", *names, nullptr);
        g_autofree char *ompi_name = g_strconcat("OMPI_MCA_", *names, nullptr);
        g_autofree char *prte_name = g_strconcat("PRTE_MCA_", *names, nullptr);
        const char *values[] = {
            lr_mpi_args_find_value(sources->arguments, key),
            g_environ_getenv(sources->environment, ompi_name),
            g_environ_getenv(sources->environment, prte_name),
            g_environ_getenv(sources->file_parameters, *names),
        };
        for (guint i = 0; i < G_N_ELEMENTS(values); i++)
            if (values[i])
                return values[i];
    }
    return nullptr;
}

static const char *find_user_parameter(const LrMpirunRequest *request, const LrProcessSpec *spec,
                                       const char *const *names)
{
    return find_parameter(
        &(McaSources){request->job->mpi_args, spec->environment, request->file_parameters}, names);
}

GStrv lr_openmpi_read_parameter_files(const char *program)
{
    g_autofree char *user_file =
        g_build_filename(g_get_home_dir(), ".openmpi/mca-params.conf", nullptr);
    g_autofree char *site_file =
        g_path_is_absolute(program)
            ? g_canonicalize_filename("../../etc/" SITE_PARAMETER_FILE, program)
            : g_strdup("/etc/openmpi/" SITE_PARAMETER_FILE);
    GStrv parameters = nullptr;
    for (const char *const *path = LR_STRV(site_file, user_file); *path; path++) {
        g_autofree char *text = nullptr;
        g_file_get_contents(*path, &text, nullptr, nullptr);
        g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", -1);
        for (char **line = lines; *line; line++) {
            g_auto(GStrv) parts = g_strsplit(*line, "=", 2);
            if (parts[0] && parts[1])
                parameters =
                    g_environ_setenv(parameters, g_strstrip(parts[0]), g_strstrip(parts[1]), true);
        }
    }
    return parameters;
}

// Open MPI 4 shares one directory among a user's jobs, and a job that ends can remove it while
// another starts.
void lr_openmpi_create_session_directory(const LrJob *job, GStrv file_parameters,
                                         LrProcessSpec *spec)
{
    if (find_parameter(
            &(McaSources){job->mpi_args, spec->environment, file_parameters},
            LR_STRV("orte_tmpdir_base", "orte_local_tmpdir_base", "orte_top_session_dir")))
        return;
    spec->temp_directory = g_dir_make_tmp("linerate-XXXXXX", nullptr);
    lr_process_spec_setenv(spec, SESSION_DIRECTORY_VARIABLE, spec->temp_directory);
}

// The default arguments disable the shared-memory BTL, which only a benchmark of MPI would notice.
static bool measures_mpi(const LrJob *job)
{
    g_autofree char *command = lr_argv_format(job->argv);
    return lr_benchmark_command_measures_mpi(command);
}

void lr_openmpi_append_arguments(GPtrArray *argv, const LrJob *job, const LrOpenMpiOptions *options)
{
    g_autoptr(GPtrArray) arguments = lr_argv_new();
    if (options->allows_root)
        lr_argv_add(arguments, "--allow-run-as-root");
    lr_argv_add(arguments, "-np");
    lr_argv_add(arguments, "%u", job->rank_count);
    lr_argv_extend(arguments, options->placement);
    const McaSources sources = {job->mpi_args, (GStrv)options->environment, nullptr};
    if (options->default_args && !measures_mpi(job) && !find_parameter(&sources, LR_STRV("btl")))
        lr_argv_extend(arguments, LR_STRV("--mca", "btl", "^vader,openib"));
    if (options->default_args)
        lr_argv_extend(arguments, LR_STRV("--bind-to", "none"));
    lr_argv_extend(arguments, options->extra_args);
    lr_argv_extend(arguments, job->mpi_args);
    lr_argv_extend(arguments, options->final_args);
    g_autoptr(GPtrArray) merged = lr_mpi_args_merge(lr_argv_get_strv(arguments));
    lr_argv_extend(argv, lr_argv_get_strv(merged));
}

// Open MPI puts MCA variables between double quotes on ssh's command line.
static bool is_unsafe_mca_variable(const char *assignment)
{
    return g_regex_match_simple("^(OMPI|PRTE|PMIX)_MCA_\\w+=.*[\"$`\\\\\n!]", assignment, 0, 0);
}

// The variables that mpirun must export. It sets them after Slurm has set its own.
static GPtrArray *list_exports(LrProcessSpec *spec, const LrJob *job)
{
    GPtrArray *names = lr_argv_new();
    if (job->container)
        lr_mpi_args_carry_exports(job->mpi_args, spec);
    for (const char *const *entry = job->environment; entry && *entry; entry++) {
        g_auto(GStrv) parts = g_strsplit(*entry, "=", 2);
        if (is_unsafe_mca_variable(*entry)) {
            lr_process_spec_setenv(spec, parts[0], nullptr);
            lr_process_spec_carry_variable(spec, parts[0], parts[1]);
        } else if (*parts[1] && !job->container) {
            lr_argv_add(names, "%s", parts[0]);
        }
    }
    g_autoptr(GPtrArray) carriers = lr_process_spec_list_carriers(spec);
    lr_argv_extend(names, lr_argv_get_strv(carriers));
    for (const char *const *name = LR_STRV("LD_PRELOAD", LR_JOB_VARIABLE); *name; name++)
        if (g_environ_getenv(spec->environment, *name) &&
            !g_strv_contains(lr_argv_get_strv(names), *name))
            lr_argv_add(names, "%s", *name);
    return names;
}

// Only names go on the command line. Open MPI rejects -x if mca_base_env_list is set.
static void add_exports(const LrMpirunRequest *request, const LrProcessSpec *spec,
                        const GPtrArray *names, GPtrArray *arguments)
{
    const char *list = find_user_parameter(request, spec, LR_STRV(ENV_LIST_PARAMETER));
    if (!list) {
        LR_FOREACH (char, name, names)
            lr_argv_extend(arguments, LR_STRV("-x", name));
        return;
    }
    const char *delimiter =
        find_user_parameter(request, spec, LR_STRV(ENV_LIST_PARAMETER "_delimiter")) ?: ";";
    g_autofree char *joined_names = g_strjoinv(delimiter, (GStrv)names->pdata);
    lr_argv_extend(arguments, LR_STRV("--mca", ENV_LIST_PARAMETER));
    lr_argv_add(arguments, "%s%s%s", list, delimiter, joined_names);
}

static bool oversubscribes_local_cpus(const LrJob *job)
{
    cpu_set_t cpus;
    return !job->hosts && job->node_count <= 1 && sched_getaffinity(0, sizeof cpus, &cpus) == 0 &&
           job->rank_count > (guint)CPU_COUNT(&cpus);
}

// Open MPI passes no node list to srun when it uses every node of the allocation that it sees, and
// Slurm would then select any nodes of the real allocation.
static void add_daemon_nodelist(const LrMpirunRequest *request, const LrProcessSpec *spec,
                                GPtrArray *arguments)
{
    const char *user_args = find_user_parameter(request, spec, LR_STRV("plm_slurm_args"));
    g_autofree char *hosts = g_strjoinv(",", (GStrv)request->job->hosts);
    lr_argv_extend(arguments, LR_STRV("--mca", "plm_slurm_args"));
    lr_argv_add(arguments, "%s%s--nodelist=%s", user_args ?: "", user_args ? " " : "", hosts);
}

// Nodes may lack each other's keys, and Open MPI 5 truncates its daemons' ssh options at an "=".
// mpirun keeps each session open, and would hang at its default limit of 128.
static void disable_tree_spawn(const LrMpirunRequest *request, const LrProcessSpec *spec,
                               GPtrArray *arguments)
{
    if (find_user_parameter(request, spec,
                            LR_STRV("plm_rsh_no_tree_spawn", "plm_ssh_no_tree_spawn")))
        return;
    lr_argv_extend(arguments, LR_STRV("--mca", "plm_rsh_no_tree_spawn", "1", "--mca",
                                      "plm_rsh_num_concurrent"));
    lr_argv_add(arguments, "%u", lr_job_count_nodes(request->job));
}

static void configure_ssh(const LrMpirunRequest *request, LrProcessSpec *spec, GPtrArray *arguments)
{
    const char *agent =
        find_user_parameter(request, spec, LR_STRV("plm_rsh_agent", "plm_ssh_agent"));
    const char *options =
        find_user_parameter(request, spec, LR_STRV("plm_rsh_args", "plm_ssh_args"));
    lr_ssh_add_remote_prefixes(spec, request->job, agent, options);
    if (!agent && !options)
        lr_argv_extend(arguments, LR_STRV("--mca", "plm_rsh_args", LR_SSH_OPTIONS));
    if (lr_job_count_nodes(request->job) > MAX_FLAT_SPAWN_HOSTS)
        disable_tree_spawn(request, spec, arguments);
    // These appear on the daemons' command lines, where the remote cleanup finds them.
    g_autofree char *marker = g_strconcat(LR_JOB_VARIABLE ":", spec->id, nullptr);
    lr_process_spec_setenv(spec, "OMPI_MCA_linerate_job", marker);
    lr_process_spec_setenv(spec, "PRTE_MCA_linerate_job", marker);
}

// Linux limits one argument to 128 KiB, and Open MPI joins the values of several --host options.
static GPtrArray *build_host_arguments(const char *slots)
{
    constexpr gsize MAX_VALUE_BYTES = 96 << 10;
    GPtrArray *arguments = lr_argv_new();
    for (gsize remaining = strlen(slots ?: ""); remaining > 0;) {
        const char *comma =
            remaining > MAX_VALUE_BYTES ? strchr(slots + MAX_VALUE_BYTES, ',') : nullptr;
        gsize length = comma ? (gsize)(comma - slots) : remaining;
        lr_argv_add(arguments, "--host");
        lr_argv_add(arguments, "%.*s", (int)length, slots);
        slots += length + 1;
        remaining -= MIN(remaining, length + 1);
    }
    return arguments;
}

void lr_openmpi_build_command(const LrMpirunRequest *request, LrProcessSpec *spec)
{
    const LrJob *job = request->job;
    g_autoptr(GPtrArray) extra_args = lr_argv_new(), final_args = lr_argv_new();
    if (oversubscribes_local_cpus(job)) {
        lr_argv_extend(extra_args, LR_STRV("--bind-to", "none"));
        lr_process_spec_setenv_default(spec, "OMPI_MCA_mpi_yield_when_idle", "1");
    }
    if (request->is_in_allocation)
        add_daemon_nodelist(request, spec, final_args);
    else if (job->hosts)
        configure_ssh(request, spec, extra_args);
    g_autoptr(GPtrArray) names = list_exports(spec, job);
    add_exports(request, spec, names, final_args);

    g_autoptr(GPtrArray) host_args = build_host_arguments(request->host_slots);
    g_autofree char *mapping = g_strdup_printf("ppr:%u:node", lr_job_count_max_ranks_per_node(job));
    const LrOpenMpiOptions options = {
        .allows_root = geteuid() == 0,
        .default_args = request->default_args,
        .environment = (const char *const *)spec->environment,
        .placement =
            request->host_slots ? lr_argv_get_strv(host_args) : LR_STRV("--map-by", mapping),
        .extra_args = lr_argv_get_strv(extra_args),
        .final_args = lr_argv_get_strv(final_args),
    };
    lr_openmpi_append_arguments(spec->argv, job, &options);
    // The session directory is mpirun's alone; a rank does not start with the variable set.
    const LrRankCommandOptions rank_options = {.prelude = "unset " SESSION_DIRECTORY_VARIABLE "; ",
                                               .spec = spec};
    lr_rank_command_append(spec->argv, job, &rank_options);
}
