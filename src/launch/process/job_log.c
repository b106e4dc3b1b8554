#include "launch/process/job_log.h"

#include "secrets/mask_file.h"
#include "secrets/mask_stream.h"
#include "util/format.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

constexpr guint64 DEFAULT_LIMIT_BYTES = (guint64)1 << 30;

// Takes ownership of `message`.
static void set_error(LrJobLog *log, char *message)
{
    g_free(log->error_message);
    log->error_message = message;
    log->termination = LR_JOB_NOT_STARTED;
    log->has_io_error = true;
}

static void set_io_error(LrJobLog *log)
{
    set_error(log, g_strdup_printf("cannot write %s: %s", log->path, g_strerror(errno)));
}

bool lr_job_log_open(LrJobLog *log, const LrJob *job)
{
    *log = (LrJobLog){
        .path = g_strdup(job->log_path),
        .limit_bytes = job->log_limit_bytes ?: DEFAULT_LIMIT_BYTES,
        .secrets = job->secrets,
        .initial_secret_count = job->secrets ? lr_secrets_count_values(job->secrets) : 0,
        .pending = g_string_new(nullptr),
    };
    log->fd = open(log->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (log->fd < 0)
        set_io_error(log);
    return !log->error_message;
}

// Masks before writing, so that neither a kill nor a full disk leaves a secret in the file.
static bool write_lines(GString *lines, gpointer data, [[maybe_unused]] GError **error)
{
    LrJobLog *log = data;
    if (log->secrets) {
        lr_secrets_learn(log->secrets, lines);
        lr_secrets_mask_lines(log->secrets, lines);
    }
    for (gsize offset = 0; offset < lines->len && !log->has_io_error;) {
        gssize count = TEMP_FAILURE_RETRY(write(log->fd, lines->str + offset, lines->len - offset));
        if (count < 0)
            set_io_error(log);
        else
            offset += count;
    }
    return !log->has_io_error;
}

bool lr_job_log_write(LrJobLog *log, const char *bytes, gsize length)
{
    if (log->error_message)
        return false;
    gsize accepted = MIN(length, log->limit_bytes - log->size);
    log->size += accepted;
    if (lr_mask_stream_feed(log->pending, bytes, accepted, write_lines, log, nullptr) &&
        accepted < length) {
        log->error_message = g_strdup_printf("output exceeded the limit of %s",
                                             lr_format_size(log->limit_bytes).text);
        log->termination = LR_JOB_STOPPED;
    }
    return !log->error_message;
}

// A value that was assigned to a secret name during the job may also occur in earlier lines.
static void mask_learned_secrets(LrJobLog *log)
{
    g_autoptr(GError) error = nullptr;
    if (log->has_io_error || !log->secrets ||
        lr_secrets_count_values(log->secrets) == log->initial_secret_count ||
        lr_secrets_mask_file(log->secrets, log->path, &error))
        return;
    set_error(log, g_strdup(error->message));
}

void lr_job_log_close(LrJobLog *log, LrJobOutcome *outcome)
{
    if (log->pending) {
        write_lines(log->pending, log, nullptr);
        g_string_free(g_steal_pointer(&log->pending), true);
    }
    if (log->fd >= 0 && close(log->fd) != 0)
        set_io_error(log);
    mask_learned_secrets(log);
    outcome->log_lost = log->has_io_error;
    if (log->error_message && outcome->termination != LR_JOB_CANCELLED) {
        outcome->termination = log->termination;
        g_free((char *)outcome->reason);
        outcome->reason = g_steal_pointer(&log->error_message);
    }
    g_free(log->error_message);
    g_free(log->path);
}
