// The only handler of SIGINT, SIGTERM and SIGHUP.
//
// While a watch exists, these signals cancel its GCancellable and the program shuts down in order.
// Otherwise they run the termination hook and then terminate the process as usual.
#pragma once

#include <gio/gio.h>

typedef struct LrSignalWatch LrSignalWatch;

// `cancel` is cancelled from the default main context, also for a signal that an earlier watch
// received. An ignored SIGHUP, as under nohup, stays ignored.
LrSignalWatch *lr_signal_watch_new(GCancellable *cancel);
void lr_signal_watch_free(LrSignalWatch *watch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrSignalWatch, lr_signal_watch_free)

// The first signal that arrived while a watch existed; else 0.
int lr_signals_get_received();

// `hook` runs in the signal handler, so it must be async-signal-safe.
void lr_signals_set_termination_hook(void (*hook)());
