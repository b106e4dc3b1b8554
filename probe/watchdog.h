// Ends a rank whose round overruns, after it has printed which rank it waits for. A signal handler
// does this, since the rank may be blocked inside MPI.
#pragma once

constexpr int EXIT_STALLED = 3;

// `grace_seconds` separates the print from the exit, at which the launcher kills the other ranks.
void watchdog_install(double grace_seconds);
// Restarts the timer. 0 stops it.
void watchdog_set_timeout(double seconds);
// Sets the line to print on expiry.
[[gnu::format(printf, 1, 2)]] void watchdog_set_message(const char *format, ...);
