// The file that receives a job's output, masked and up to a size limit.
#pragma once

#include "launch/job.h"

typedef struct {
    char *path;
    int fd;
    LrSecrets *secrets; // or null
    guint initial_secret_count;
    GString *pending; // an incomplete line, which cannot be masked yet
    guint64 size;     // of the output, before masking
    guint64 limit_bytes;
    char *error_message;          // why the log accepts no more output; or null
    LrJobTermination termination; // the job's, if there is an error
    bool has_io_error;
} LrJobLog;

// These two return false once the log has an error, which must terminate the job.
bool lr_job_log_open(LrJobLog *log, const LrJob *job);
bool lr_job_log_write(LrJobLog *log, const char *bytes, gsize length);
// An error overrides every outcome but LR_JOB_CANCELLED. `outcome->reason` must be heap-allocated.
void lr_job_log_close(LrJobLog *log, LrJobOutcome *outcome);
