// Blocking waits on GLib's default main context, where jobs and requests run.
#pragma once

#include <glib.h>

typedef bool (*LrConditionFunc)(gpointer data);

// Dispatches events until `condition` is true. It is evaluated before each iteration.
void lr_wait_until(LrConditionFunc condition, gpointer data);
// Dispatches events until a callback has set `*flag`.
void lr_wait_for_flag(bool *flag);
