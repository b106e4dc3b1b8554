#include "watchdog.h"

#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

// Two buffers, so that the handler never reads the one that is being written.
static char messages[2][128];
static atomic_int current_message;
static int grace_milliseconds;

static void on_alarm([[maybe_unused]] int signal_number)
{
    const char *message = messages[current_message];
    if (write(STDOUT_FILENO, message, strlen(message)) > 0)
        poll(nullptr, 0, grace_milliseconds);
    _exit(EXIT_STALLED);
}

void watchdog_install(double grace_seconds)
{
    grace_milliseconds = (int)(grace_seconds * 1000);
    signal(SIGALRM, on_alarm);
}

void watchdog_set_timeout(double seconds)
{
    long microseconds = (long)(seconds * 1e6);
    struct itimerval timer = {.it_value = {microseconds / 1000000, microseconds % 1000000}};
    setitimer(ITIMER_REAL, &timer, nullptr);
}

void watchdog_set_message(const char *format, ...)
{
    int next = 1 - current_message;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(messages[next], sizeof messages[next], format, arguments);
    va_end(arguments);
    current_message = next;
}
