// The last line that a job's own program printed.
#pragma once

#include <glib.h>

// With `has_launcher`, skips the messages of mpirun and srun. Null if there is no such line, or if
// it is long, because a part of it could be a part of a secret.
char *lr_job_log_read_last_line(const char *log_path, bool has_launcher);
