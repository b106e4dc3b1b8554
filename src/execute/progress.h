// Live progress of a run on standard error: a line for each test, and on a terminal a bar.
#pragma once

#include "model/test.h"

typedef struct LrProgress LrProgress;

// `finished_count` tests finished before the run was resumed.
LrProgress *lr_progress_new(guint total_count, guint finished_count);
void lr_progress_free(LrProgress *progress);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrProgress, lr_progress_free)

// From now on only tests that do not pass get a line.
void lr_progress_set_terse(LrProgress *progress);

// `title` is borrowed until the end, and identifies the test. `details` are lines to print; or
// null.
void lr_progress_begin(LrProgress *progress, const char *title, const char *details);
// `test` is null for one that was interrupted.
void lr_progress_end(LrProgress *progress, const char *title, const LrTest *test);
