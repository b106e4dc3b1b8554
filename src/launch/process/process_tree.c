#include "launch/process/process_tree.h"

#include "util/argv.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

// Terminates the processes whose job id matches $id and the process groups in $groups, with SIGKILL
// after $grace seconds. Open MPI's daemons have the id on their command line. This is shell because
// remote hosts need not have linerate, and one line because their login shell may be csh.
#define CLEANUP_SCRIPT                                                                             \
    "find_pids() { "                                                                               \
    "  grep -lsz \"^" LR_JOB_VARIABLE "[=:]$id\\$\" /proc/[0-9]*/environ /proc/[0-9]*/cmdline |"   \
    "    cut -d/ -f3 | sort -u; "                                                                  \
    "  for group in $groups; do kill -s 0 -- $group && echo $group; done; "                        \
    "}; "                                                                                          \
    "found=$(find_pids); kill -s TERM -- $found; tenths=0; "                                       \
    "while [ \"$found\" ] && [ $((tenths += 1)) -le $((grace * 10 + 5)) ]; do "                    \
    "  [ $tenths -le $((grace * 10)) ] || kill -s KILL -- $found; "                                \
    "  sleep 0.1; found=$(find_pids); "                                                            \
    "done"

// Tracks process groups and remote hosts until its input reaches end-of-file, which happens when
// linerate dies, and then cleans them up. $3 is the cleanup command for remote hosts.
static const char watchdog_script[] =
    "trap '' TERM INT HUP; id=$1; grace=$2; groups=; remotes=; "
    "while read -r change item; do case $change in "
    "  +) groups=\"$groups -$item \";; "
    "  -) groups=${groups%% -$item *}${groups#* -$item };; "
    "  @) remotes=\"$remotes timeout -s KILL 20 $item \\\"\\$3\\\" &\";; "
    "esac; done; " CLEANUP_SCRIPT "; eval \"$remotes\"";

// Within these limits, process ids have not wrapped around.
constexpr int SHORT_JOB_SECONDS = 10;
constexpr int SHORT_JOB_PIDS = 4096;

struct LrProcessTree {
    GPid root;
    char *marker;
    gint64 start_time;    // monotonic
    guint64 start_tick;   // of the clock in /proc/PID/stat
    GHashTable *sessions; // the root's, and those that its descendants opened
};

// The watchdog observes this process, so there is one of it, and one id prefix for it to match.
static struct {
    char run_id[17];
    guint job_count;
    GHashTable *roots;           // of the trees that exist
    GHashTable *remote_prefixes; // that the watchdog knows
    GPid watchdog;
    int watchdog_input;
} state;

char *lr_process_tree_new_id()
{
    if (!state.job_count)
        g_snprintf(state.run_id, sizeof state.run_id, "%08x%08x", g_random_int(), g_random_int());
    return g_strdup_printf("%s-%u", state.run_id, ++state.job_count);
}

char *lr_process_tree_build_cleanup_command(const char *id)
{
    g_autofree char *all_jobs_pattern = g_strconcat(state.run_id, "-[0-9]*", nullptr);
    g_autofree char *script = g_strdup_printf("id=%s; grace=%d; groups=; " CLEANUP_SCRIPT,
                                              id ?: all_jobs_pattern, LR_GRACE_SECONDS);
    return lr_argv_format(LR_STRV("/bin/sh", "-c", script));
}

void lr_process_tree_watch_host(const char *const *remote_prefix)
{
    char *text = g_strdelimit(lr_argv_format(remote_prefix), "\n", ' ');
    if (g_hash_table_add(state.remote_prefixes, text))
        dprintf(state.watchdog_input, "@ %s\n", text);
}

// GLib's spawning would fork, at a cost that grows with our memory. Returns an errno, or 0.
static int spawn_process(GPid *pid, const char *const *argv, const char *const *environment,
                         const char *directory, int input_fd, int output_fd)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (input_fd >= 0)
        posix_spawn_file_actions_adddup2(&actions, input_fd, STDIN_FILENO);
    if (output_fd >= 0)
        posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, input_fd >= 0 ? STDOUT_FILENO : STDIN_FILENO,
                                     "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    if (directory)
        posix_spawn_file_actions_addchdir_np(&actions, directory);

    sigset_t signals;
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    int error_number = posix_spawnp(pid, argv[0], &actions, &attributes, (char *const *)argv,
                                    (char *const *)environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error_number;
}

static void stop_watchdog()
{
    if (g_hash_table_size(state.roots) == 0 && kill(state.watchdog, SIGKILL) == 0)
        waitpid(state.watchdog, nullptr, 0);
}

static bool start_watchdog(GError **error)
{
    int pipe_fds[2];
    if (pipe2(pipe_fds, O_CLOEXEC) != 0)
        return lr_fail_errno(error, "cannot create a pipe");
    g_autofree char *id_pattern = g_strconcat(state.run_id, "-.*", nullptr);
    g_autofree char *cleanup_command = lr_process_tree_build_cleanup_command(id_pattern);
    g_auto(GStrv) environment = g_get_environ();
    g_autofree char *path = g_strconcat(g_getenv("PATH") ?: "/bin", ":/usr/bin:/bin", nullptr);
    environment = g_environ_setenv(environment, "PATH", path, true);
    int error_number =
        spawn_process(&state.watchdog,
                      LR_STRV("/bin/sh", "-c", watchdog_script, "watchdog", id_pattern,
                              G_STRINGIFY(LR_GRACE_SECONDS), cleanup_command),
                      (const char *const *)environment, "/", pipe_fds[0], -1);
    close(pipe_fds[0]);
    if (error_number) {
        close(pipe_fds[1]);
        errno = error_number;
        return lr_fail_errno(error, "cannot run /bin/sh");
    }
    state.watchdog_input = pipe_fds[1];
    state.roots = g_hash_table_new(nullptr, nullptr);
    state.remote_prefixes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    atexit(stop_watchdog);
    return true;
}

// RDMA pins memory. Without the privilege to remove the limit, raises it to the hard limit.
static void raise_memlock_limit()
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    if (setrlimit(RLIMIT_MEMLOCK, &limit) != 0 && getrlimit(RLIMIT_MEMLOCK, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_MEMLOCK, &limit);
    }
}

// Jobs inherit the limit, and some misbehave with a high one, so it grows only as needed.
static void raise_descriptor_limit(int newest_id)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)newest_id + 128 > limit.rlim_cur) {
        limit.rlim_cur = MIN(limit.rlim_cur * 2, limit.rlim_max);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static guint64 get_ticks_since_boot()
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (guint64)now.tv_sec * sysconf(_SC_CLK_TCK);
}

LrProcessTree *lr_process_tree_spawn(const char *id, const char *const *argv,
                                     const char *const *environment, const char *directory,
                                     int output_fd, GError **error)
{
    if (!state.roots) {
        raise_memlock_limit();
        if (!start_watchdog(error))
            return nullptr;
    }
    raise_descriptor_limit(output_fd);
    LrProcessTree tree = {.start_time = g_get_monotonic_time(),
                          .start_tick = get_ticks_since_boot()};
    int error_number = spawn_process(&tree.root, argv, environment, directory, -1, output_fd);
    if (error_number) {
        if (directory && !g_file_test(directory, G_FILE_TEST_IS_DIR))
            lr_fail(error, "working directory %s does not exist", directory);
        else
            lr_fail(error, "cannot run %s: %s", argv[0], g_strerror(error_number));
        return nullptr;
    }
    dprintf(state.watchdog_input, "+ %d\n", tree.root);
    g_hash_table_add(state.roots, GINT_TO_POINTER(tree.root));
    tree.marker = g_strconcat(LR_JOB_VARIABLE "=", id, nullptr);
    tree.sessions = g_hash_table_new(nullptr, nullptr);
    g_hash_table_add(tree.sessions, GINT_TO_POINTER(tree.root));
    return g_memdup2(&tree, sizeof tree);
}

void lr_process_tree_free(LrProcessTree *tree)
{
    dprintf(state.watchdog_input, "- %d\n", tree->root);
    g_hash_table_remove(state.roots, GINT_TO_POINTER(tree->root));
    g_hash_table_unref(tree->sessions);
    g_free(tree->marker);
    g_free(tree);
}

GPid lr_process_tree_get_root(const LrProcessTree *tree)
{
    return tree->root;
}

// The session of a process that could be the tree's; else 0.
static pid_t find_candidate_session(const LrProcessTree *tree, pid_t pid)
{
    pid_t session = getsid(pid);
    bool belongs_to_other_job =
        session != tree->root && g_hash_table_contains(state.roots, GINT_TO_POINTER(session));
    return session <= 0 || belongs_to_other_job ? 0 : session;
}

// 0 if /proc/loadavg is unavailable.
static pid_t read_newest_pid()
{
    g_autofree char *load = nullptr;
    const char *last = g_file_get_contents("/proc/loadavg", &load, nullptr, nullptr)
                           ? strrchr(load, ' ')
                           : nullptr;
    return last ? (pid_t)g_ascii_strtoll(last, nullptr, 10) : 0;
}

static char *read_process_file(pid_t pid, const char *name, gsize *length)
{
    char path[48];
    char *text = nullptr;
    g_snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    g_file_get_contents(path, &text, length, nullptr);
    return text;
}

static bool has_marker(const LrProcessTree *tree, pid_t pid)
{
    gsize length;
    g_autofree char *environment = read_process_file(pid, "environ", &length);
    return environment && memmem(environment, length, tree->marker, strlen(tree->marker) + 1);
}

static bool owns_session(const LrProcessTree *tree, pid_t session)
{
    return g_hash_table_contains(tree->sessions, GINT_TO_POINTER(session));
}

static bool is_live_member(LrProcessTree *tree, pid_t pid)
{
    enum {
        STATE,
        PARENT,
        THREADS = 17,
        START = 19,
        FIELDS
    };
    pid_t session = find_candidate_session(tree, pid);
    g_autofree char *stat = session ? read_process_file(pid, "stat", nullptr) : nullptr;
    const char *after_name = stat ? strrchr(stat, ')') : nullptr;
    if (!after_name)
        return false;
    g_auto(GStrv) field = g_strsplit(after_name + 2, " ", FIELDS + 1);
    // Reading the environment of a process that is stuck in a driver can block, so the older ones
    // are ruled out first.
    if (g_strv_length(field) < FIELDS ||
        (*field[STATE] == 'Z' && g_str_equal(field[THREADS], "1")) ||
        g_ascii_strtoull(field[START], nullptr, 10) < tree->start_tick)
        return false;
    pid_t parent = (pid_t)g_ascii_strtoll(field[PARENT], nullptr, 10);
    if (!owns_session(tree, session) && !owns_session(tree, getsid(parent)) &&
        !has_marker(tree, pid))
        return false;
    if (session == pid)
        g_hash_table_add(tree->sessions, GINT_TO_POINTER(session));
    return true;
}

// Avoids scanning /proc after a short job: each descendant has a pid between the root's and the
// newest, and a session no older than the root's. A daemon may fork during the check.
static bool is_known_to_be_empty(LrProcessTree *tree)
{
    if (g_get_monotonic_time() - tree->start_time > SHORT_JOB_SECONDS * G_TIME_SPAN_SECOND)
        return false;
    for (pid_t pid = tree->root;;) {
        pid_t newest_id = read_newest_pid();
        if (newest_id < tree->root || newest_id - tree->root > SHORT_JOB_PIDS)
            return false;
        if (pid > newest_id)
            return true;
        for (; pid <= newest_id; pid++)
            if (find_candidate_session(tree, pid) >= tree->root && is_live_member(tree, pid))
                return false;
    }
}

bool lr_process_tree_signal(LrProcessTree *tree, int signal)
{
    if (is_known_to_be_empty(tree))
        return false;
    // All are found before any is signalled, while children still have their parents.
    g_autoptr(GArray) members = g_array_new(false, false, sizeof(pid_t));
    g_autoptr(GDir) processes = g_dir_open("/proc", 0, nullptr);
    for (const char *name; processes && (name = g_dir_read_name(processes));) {
        pid_t pid = (pid_t)g_ascii_strtoll(name, nullptr, 10);
        if (pid > 0 && is_live_member(tree, pid))
            g_array_append_val(members, pid);
    }
    for (guint i = 0; i < members->len; i++)
        kill(g_array_index(members, pid_t, i), signal);
    return members->len > 0;
}
