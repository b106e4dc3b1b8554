#include "util/signals.h"

#include <errno.h>
#include <glib-unix.h>
#include <signal.h>
#include <sys/eventfd.h>

struct LrSignalWatch {
    GSource *source;
};

// Signal dispositions belong to the process, so this state does too.
static _Atomic int watch_count, received_signal;
static int wakeup_fd = -1; // readable from the first watched signal on
static void (*_Atomic termination_hook)();

static void on_signal(int number)
{
    if (watch_count > 0) {
        int saved_errno = errno;
        if (!received_signal)
            received_signal = number;
        eventfd_write(wakeup_fd, 1);
        errno = saved_errno;
        return;
    }
    if (termination_hook)
        termination_hook();
    signal(number, SIG_DFL);
    raise(number);
}

// A shell ignores SIGINT in a background job, which must still be interruptible while it runs
// tests: `overrides_ignored` installs the handler there too.
static void install_handler(bool overrides_ignored)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    // A second signal must not interrupt the termination hook.
    sigfillset(&action.sa_mask);
    for (guint i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct sigaction current;
        sigaction(numbers[i], nullptr, &current);
        if (current.sa_handler != SIG_IGN || (overrides_ignored && numbers[i] != SIGHUP))
            sigaction(numbers[i], &action, nullptr);
    }
}

static gboolean on_wakeup([[maybe_unused]] int fd, [[maybe_unused]] GIOCondition condition,
                          gpointer cancel)
{
    g_cancellable_cancel(cancel);
    return G_SOURCE_REMOVE;
}

LrSignalWatch *lr_signal_watch_new(GCancellable *cancel)
{
    if (wakeup_fd < 0)
        wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    LrSignalWatch *watch = g_new(LrSignalWatch, 1);
    watch->source = g_unix_fd_source_new(wakeup_fd, G_IO_IN);
    g_source_set_priority(watch->source, G_PRIORITY_HIGH);
    g_source_set_callback(watch->source, G_SOURCE_FUNC(on_wakeup), g_object_ref(cancel),
                          g_object_unref);
    g_source_attach(watch->source, nullptr);
    watch_count++;
    install_handler(true);
    return watch;
}

void lr_signal_watch_free(LrSignalWatch *watch)
{
    watch_count--;
    g_source_destroy(watch->source);
    g_source_unref(watch->source);
    g_free(watch);
}

int lr_signals_get_received()
{
    return received_signal;
}

void lr_signals_set_termination_hook(void (*hook)())
{
    termination_hook = hook;
    install_handler(false);
}
