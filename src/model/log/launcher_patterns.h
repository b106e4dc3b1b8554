// The messages of ssh, mpirun, srun, schedulers, shells and the dynamic loader. The launchers use
// them to classify a job's start, and the parser to find failed launches in a log.
#pragma once

// What a line means for the status of a log, in order of decreasing severity.
typedef enum {
    LR_PATTERN_NONE,
    LR_PATTERN_BENIGN,        // overrides any other pattern in the line
    LR_PATTERN_DATA_MISMATCH, // the benchmark's data check failed
    LR_PATTERN_FATAL,         // a benchmark reported a failure, or a launch never started
    LR_PATTERN_CANCEL,        // the job was cancelled or reached its time limit
    LR_PATTERN_EXIT,          // a process crashed or exited with an error
    LR_PATTERN_CRASH,         // the same, but of any process: ignored if a row or trailer follows
    LR_PATTERN_ERROR,         // a failure only if a table is unfinished or missing
    LR_PATTERN_RETRIED,       // the same, but also a failure after a table
    LR_PATTERN_PRESENT,       // a benchmark is starting
    LR_PATTERN_SERVER_SIDE,   // a process that prints no table is starting
    LR_PATTERN_COMMAND,       // an echoed command line, which may name the collective
} LrLogPatternKind;

// What a line means for a job that linerate is starting.
typedef enum {
    LR_STARTUP_NONE,
    LR_STARTUP_SETUP,            // if the job fails, that is not evidence against its nodes
    LR_STARTUP_SSH_LOGIN_FAILED, // the same, from ssh
    LR_STARTUP_UNREACHABLE,      // ssh could not connect, which may be the node's fault
    LR_STARTUP_UNAVAILABLE,      // Slurm will not start the job, for example on drained nodes
    LR_STARTUP_QUEUED,
    LR_STARTUP_ALLOCATED,
} LrStartupEvent;

typedef struct {
    LrLogPatternKind kind;
    const char *text;          // a substring of at least four bytes
    const char *required_text; // must also occur in the line; or null
    LrStartupEvent event;
    bool starts_line;     // as a startup event, `text` must start the line; logs may have a prefix
    bool is_shell_status; // `text` is how a shell reports that a signal ended a command
} LrLogPattern;

static inline bool lr_log_pattern_is_failure(const LrLogPattern *pattern)
{
    return pattern->kind >= LR_PATTERN_DATA_MISMATCH && pattern->kind <= LR_PATTERN_RETRIED;
}

// Whether a later row or trailer shows that the run survived the failure.
static inline bool lr_log_pattern_is_transient(const LrLogPattern *pattern)
{
    return pattern->kind >= LR_PATTERN_CRASH;
}

// Ends with a null `text`.
extern const LrLogPattern lr_launcher_patterns[];

LrStartupEvent lr_startup_classify_line(const char *line);
