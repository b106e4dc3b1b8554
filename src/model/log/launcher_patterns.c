#include "model/log/launcher_patterns.h"

#include <glib.h>

// clang-format off
#define IN_LOG(kind, text, required) {LR_PATTERN_##kind, text, .required_text = required}
#define ANYWHERE(kind, name, text, required) \
    {LR_PATTERN_##kind, text, required, .event = LR_STARTUP_##name}
#define AT_START(kind, event, text, required) \
    {LR_PATTERN_##kind, text, required, LR_STARTUP_##event, .starts_line = true}
#define SHELL_STATUS(text) {LR_PATTERN_CRASH, text, .is_shell_status = true}
// clang-format on

const LrLogPattern lr_launcher_patterns[] = {
    // The program could not be executed.
    AT_START(FATAL, SETUP, "linerate: ", " cannot run "),
    ANYWHERE(ERROR, SETUP, ": error while loading shared libraries: ", nullptr),
    ANYWHERE(ERROR, SETUP, ": symbol lookup error: ", nullptr),
    ANYWHERE(NONE, SETUP, "' not found (required by ", nullptr),
    IN_LOG(FATAL, "error while loading shared libraries", "_perf"),
    IN_LOG(FATAL, "error while loading shared libraries", "osu_"),
    IN_LOG(FATAL, "error while loading shared libraries", "nixlbench"),
    IN_LOG(FATAL, "error while loading shared libraries", "linerate-probe"),
    IN_LOG(FATAL, "_perf: ", "not found"),
    IN_LOG(FATAL, "_perf: symbol lookup error", nullptr),
    IN_LOG(FATAL, "_perf: No such file", nullptr),
    IN_LOG(FATAL, "_perf: Permission denied", nullptr),
    IN_LOG(FATAL, "mpirun: ", "not found"),
    IN_LOG(FATAL, "srun: ", "command not found"),

    // ssh. Startup scripts retry hosts until they answer.
    AT_START(RETRIED, SSH_LOGIN_FAILED, "ssh: Could not resolve hostname", nullptr),
    AT_START(RETRIED, SSH_LOGIN_FAILED, "Host key verification failed", nullptr),
    AT_START(RETRIED, SSH_LOGIN_FAILED, "Access denied by pam_slurm_adopt", nullptr),
    AT_START(RETRIED, SSH_LOGIN_FAILED, "Bad owner or permissions on ", nullptr),
    IN_LOG(RETRIED, "Permission denied (publickey", nullptr),
    ANYWHERE(NONE, SSH_LOGIN_FAILED, ": Permission denied (", nullptr),
    AT_START(RETRIED, SSH_LOGIN_FAILED, "Access denied: user ", nullptr),
    AT_START(RETRIED, SSH_LOGIN_FAILED, "Received disconnect from ",
             "Too many authentication failures"),
    AT_START(RETRIED, SSH_LOGIN_FAILED, "This account is currently not available", nullptr),
    // Open MPI writes commands that fish cannot parse.
    AT_START(FATAL, SSH_LOGIN_FAILED, "fish: Unsupported use of '='", nullptr),
    AT_START(RETRIED, UNREACHABLE, "ssh: connect to host ", nullptr),
    AT_START(RETRIED, UNREACHABLE, "Connection timed out during banner exchange", nullptr),
    AT_START(NONE, UNREACHABLE, "Connection closed by ", " port "),
    AT_START(NONE, UNREACHABLE, "Connection reset by ", " port "),
    AT_START(NONE, UNREACHABLE, "kex_exchange_identification: ", nullptr),
    IN_LOG(EXIT, "ssh exited with exit code", nullptr),

    // Open MPI 4 and 5. Those of kind ERROR are also printed as warnings.
    ANYWHERE(FATAL, SETUP, ": Error: unknown option ", nullptr),
    AT_START(FATAL, SETUP, "An unrecognized option was included on the ", nullptr),
    ANYWHERE(FATAL, SETUP, "was unable to find the specified executable", nullptr),
    ANYWHERE(FATAL, SETUP, "was unable to launch the specified application", nullptr),
    AT_START(FATAL, SETUP, "There are not enough slots available", nullptr),
    AT_START(FATAL, SETUP, "All nodes which are allocated for this job are already filled",
             nullptr),
    ANYWHERE(ERROR, SETUP, " of the requested hosts ", nullptr),
    AT_START(ERROR, SETUP, "Your job has requested ", nullptr),
    AT_START(FATAL, SETUP, "The specified ", " is not recognized:"),
    AT_START(ERROR, SETUP, "The ", " contains an unrecognized "),
    AT_START(FATAL, SETUP, "Conflicting directives for ", nullptr),
    AT_START(FATAL, SETUP, "A request for multiple cpus-per-proc ", nullptr),
    AT_START(FATAL, SETUP, "An invalid value was given for the number of processes", nullptr),
    AT_START(FATAL, SETUP, "ERROR: You have attempted to pass environment variables ", nullptr),
    AT_START(FATAL, SETUP, "ERROR: The ", " option was listed more than once "),
    AT_START(FATAL, SETUP, "The SLURM process starter for ", nullptr),
    AT_START(FATAL, SETUP, "Your job failed to map", nullptr),
    ANYWHERE(ERROR, SETUP, "OPAL ERROR: Unreachable in file ", nullptr),
    ANYWHERE(ERROR, SETUP, "OPAL ERROR: Not initialized in file ", nullptr),
    AT_START(ERROR, SETUP, "A request was made to bind ", nullptr),
    AT_START(ERROR, SETUP, "A requested component was not found", nullptr),
    AT_START(FATAL, SETUP, "The value of the MCA parameter \"plm_", nullptr),
    AT_START(FATAL, SETUP, "The following MCA parameter has been listed multiple times", nullptr),
    AT_START(FATAL, SETUP, "The application appears to have been direct launched using \"srun\"",
             nullptr),
    IN_LOG(FATAL, "was unable to reliably start one or more daemons", nullptr),
    IN_LOG(FATAL, "has detected an attempt to run as root", nullptr),
    IN_LOG(FATAL, "MPI_INIT failed for some reason", nullptr),
    IN_LOG(FATAL, "An error occurred in MPI_Init", nullptr),
    IN_LOG(CANCEL, "time limit for job execution has been reached", nullptr),
    IN_LOG(CANCEL, ": killing job...", nullptr),
    IN_LOG(EXIT, "Process received signal", nullptr),
    IN_LOG(EXIT, "exited on signal", "rank"),
    IN_LOG(EXIT, "processes exited with non-zero status", nullptr),
    IN_LOG(EXIT, "Primary job", "terminated normally, but"),
    IN_LOG(EXIT, "has exited due to process rank", nullptr),
    IN_LOG(EXIT, "has lost communication with a remote daemon", nullptr),
    IN_LOG(EXIT, "MPI_ABORT was invoked", nullptr),
    IN_LOG(EXIT, "An error occurred in MPI_", nullptr),

    // MPICH and its derivatives, and PALS.
    AT_START(FATAL, SETUP, "[mpiexec@", "unrecognized argument"),
    IN_LOG(FATAL, "Fatal error in ", "MPI_Init"),
    IN_LOG(FATAL, "execvp error on file", nullptr),
    IN_LOG(CANCEL, "Sending Ctrl-C to processes", nullptr),
    IN_LOG(EXIT, "Abort(", ") on node "),
    IN_LOG(EXIT, "MPICH ERROR [Rank", nullptr),
    IN_LOG(EXIT, "caused collective abort", nullptr),
    IN_LOG(EXIT, "application called MPI_Abort", nullptr),
    IN_LOG(EXIT, "Fatal error in ", "MPI"),
    IN_LOG(EXIT, "BAD TERMINATION OF ONE OF YOUR", nullptr),
    IN_LOG(EXIT, " died from signal ", "rank "),
    IN_LOG(EXIT, " exited with code ", ": rank "),

    // Slurm.
    AT_START(FATAL, SETUP, "srun: error: ", "Unable to allocate resources"),
    AT_START(FATAL, SETUP, "srun: error: ", "Unable to create step"),
    AT_START(FATAL, SETUP, "srun: error: ", "Unable to confirm allocation"),
    AT_START(FATAL, SETUP, "srun: error: ", "has expired"),
    AT_START(FATAL, SETUP, "srun: error: ", "has been revoked"),
    AT_START(CRASH, SETUP, "srun: error: ", "nvalid "),
    ANYWHERE(CANCEL, SETUP, " DUE TO TIME LIMIT ***", nullptr),
    ANYWHERE(CANCEL, SETUP, " DUE TO PREEMPTION ***", nullptr),
    AT_START(FATAL, SETUP, "srun: fatal: ", nullptr),
    AT_START(FATAL, SETUP, "srun: unrecognized option", nullptr),
    AT_START(ERROR, UNAVAILABLE, "srun: Required node not available", nullptr),
    AT_START(ERROR, UNAVAILABLE, "srun: Requested partition configuration not available", nullptr),
    // srun prints this only after a minute or more.
    AT_START(ERROR, UNAVAILABLE, "srun: Job ", " step creation temporarily disabled"),
    AT_START(NONE, QUEUED, "srun: job ", "queued and waiting for resources"),
    AT_START(NONE, ALLOCATED, "srun: job ", "has been allocated resources"),
    IN_LOG(FATAL, "srun: error: Application launch failed", nullptr),
    IN_LOG(FATAL, "execve(): ", "error"),
    IN_LOG(CANCEL, "CANCELLED AT ", "***"),
    IN_LOG(CANCEL, "srun: Job step aborted", nullptr),
    IN_LOG(CANCEL, "srun: forcing job termination", nullptr),
    IN_LOG(CANCEL, "srun: sending Ctrl-C", nullptr),
    IN_LOG(EXIT, "error: Detected ", " oom"),
    IN_LOG(EXIT, "srun: error: ", ": task"),
    IN_LOG(EXIT, "srun: error: Node failure", nullptr),
    IN_LOG(CRASH, "srun: error: ", nullptr),
    // srun prints these as errors, and then starts the job.
    IN_LOG(BENIGN, "srun: error: ioctl(TIOCGWINSZ)", nullptr),
    IN_LOG(BENIGN, "srun: error: WARNING: ", nullptr),
    IN_LOG(BENIGN, "srun: error: TOPOLOGY: ", nullptr),
    IN_LOG(BENIGN, "srun: error: Ignoring ", nullptr),
    IN_LOG(BENIGN, "srun: error: Not using a pseudo-terminal", nullptr),

    // Apptainer, whose starter colors its errors, and Pyxis.
    AT_START(ERROR, SETUP, "FATAL:   ", nullptr),
    AT_START(ERROR, SETUP, "\033[91mERROR  : ", nullptr),
    ANYWHERE(ERROR, SETUP, "error: pyxis: ", nullptr),
    ANYWHERE(ERROR, SETUP, "spank_pyxis.so: ", " failed"),

    // Flux, PBS, LSF and kubectl.
    IN_LOG(CANCEL, "job.exception", "type=cancel"),
    IN_LOG(CANCEL, "job.exception", "type=timeout"),
    IN_LOG(EXIT, "job.exception", "severity=0"),
    IN_LOG(EXIT, "task(s) exited with exit code", nullptr),
    IN_LOG(CANCEL, "PBS: job killed", nullptr),
    IN_LOG(CANCEL, "TERM_RUNLIMIT: job killed", nullptr),
    IN_LOG(CRASH, "command terminated with exit code", nullptr),

    // Shells, runtimes and communication libraries.
    SHELL_STATUS("Killed"),
    SHELL_STATUS("Terminated"),
    SHELL_STATUS("Aborted"),
    SHELL_STATUS("Bus error"),
    SHELL_STATUS("Illegal instruction"),
    SHELL_STATUS("Floating point exception"),
    IN_LOG(CRASH, "(core dumped)", nullptr),
    IN_LOG(CRASH, "Segmentation fault", nullptr),
    IN_LOG(CRASH, "terminate called ", nullptr),
    IN_LOG(EXIT, "Caught signal ", "("),
    IN_LOG(EXIT, "Memory access fault by GPU", nullptr),
    IN_LOG(ERROR, "Failed to initialize NVML", nullptr),
    IN_LOG(ERROR, "UCX  ERROR", nullptr),
    IN_LOG(ERROR, "UCX ERROR", nullptr),
    IN_LOG(ERROR, "] [FATAL ERROR]: ", nullptr), // RCCL
    {},
};

// Each login shell words this differently.
static bool reports_missing_mpi_daemon(const char *line)
{
    return (strstr(line, "rted") || strstr(line, "hydra_")) &&
           g_regex_match_simple(
               "^(?=.*\\b([op]rted|hydra_\\w+_proxy)\\b).*(not found|no such file)", line,
               G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static bool matches_line(const LrLogPattern *pattern, const char *line)
{
    bool has_text = pattern->starts_line ? g_str_has_prefix(line, pattern->text)
                                         : strstr(line, pattern->text) != nullptr;
    return has_text && (!pattern->required_text || strstr(line, pattern->required_text));
}

LrStartupEvent lr_startup_classify_line(const char *line)
{
    // NCCL repeats the loader's messages about optional plugins.
    if (strstr(line, " NCCL "))
        return LR_STARTUP_NONE;
    for (const LrLogPattern *pattern = lr_launcher_patterns; pattern->text; pattern++)
        if (pattern->event != LR_STARTUP_NONE && matches_line(pattern, line))
            return pattern->event;
    return reports_missing_mpi_daemon(line) ? LR_STARTUP_SSH_LOGIN_FAILED : LR_STARTUP_NONE;
}
