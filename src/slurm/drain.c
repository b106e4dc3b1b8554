#include "slurm/drain.h"

#include "slurm/sinfo.h"
#include "util/argv.h"
#include "util/format.h"
#include "util/hostlist.h"
#include "util/installation.h"
#include "util/log.h"
#include "util/signals.h"
#include "util/subprocess.h"

constexpr int MAX_REASON_LENGTH = 200;
// A reservation cannot be deleted until its job has completed.
constexpr int MAX_DELETE_ATTEMPTS = 25;
constexpr int DELETE_RETRY_MICROSECONDS = 200'000;
#define REASON_PREFIX "linerate: "

static bool run_scontrol(const char *const *arguments, GError **error)
{
    g_autoptr(GPtrArray) argv = lr_argv_new();
    lr_argv_add(argv, "scontrol");
    lr_argv_extend(argv, arguments);
    g_autofree char *output =
        lr_subprocess_capture(lr_argv_get_strv(argv), LR_SLURM_TIMEOUT_SECONDS, error);
    return output != nullptr;
}

// `reason` may be null.
static bool set_state(const char *node, const char *state, const char *reason, GError **error)
{
    g_autofree char *node_argument = g_strconcat("NodeName=", node, nullptr);
    g_autofree char *state_argument = g_strconcat("State=", state, nullptr);
    g_autofree char *reason_argument = reason ? g_strconcat("Reason=", reason, nullptr) : nullptr;
    if (run_scontrol(LR_STRV("update", node_argument, state_argument, reason_argument), error))
        return true;
    g_autofree char *verb = g_ascii_strdown(state, -1);
    g_prefix_error(error, "cannot %s %s: ", verb, node);
    return false;
}

bool lr_slurm_is_own_reason(const char *reason)
{
    return g_str_has_prefix(reason, REASON_PREFIX);
}

bool lr_slurm_drain_node(const char *node, const char *reason, GError **error)
{
    g_autofree char *sanitized = lr_sanitize_text(reason);
    g_autofree char *truncated =
        g_utf8_substring(sanitized, 0, MIN(g_utf8_strlen(sanitized, -1), MAX_REASON_LENGTH));
    g_autofree char *own_reason = g_strconcat(REASON_PREFIX, truncated, nullptr);
    return set_state(node, "DRAIN", own_reason, error);
}

bool lr_slurm_resume_node(const char *node, GError **error)
{
    return set_state(node, "RESUME", nullptr, error);
}

// With PURGE_COMP, Slurm deletes the reservation by itself if linerate is killed.
static char *create_reservation(const char *const *nodes, GError **error)
{
    g_autofree char *name = g_strdup_printf("linerate-%08x", g_random_int());
    g_autofree char *hostlist = lr_hostlist_compress(nodes);
    g_autoptr(GPtrArray) arguments = lr_argv_new();
    lr_argv_extend(arguments, LR_STRV("create", "reservation", "StartTime=now", "Duration=infinite",
                                      "Flags=MAINT,IGNORE_JOBS,PURGE_COMP=00:02:00"));
    lr_argv_add(arguments, "ReservationName=%s", name);
    lr_argv_add(arguments, "Users=%s", lr_installation_get_slurm_user());
    lr_argv_add(arguments, "Nodes=%s", hostlist);
    if (run_scontrol(lr_argv_get_strv(arguments), error))
        return g_steal_pointer(&name);
    g_prefix_error(error, "cannot reserve %s, which --undrain needs: ", hostlist);
    return nullptr;
}

void lr_slurm_delete_reservation(const char *reservation)
{
    g_autofree char *argument = g_strconcat("ReservationName=", reservation, nullptr);
    for (guint attempt = 0; attempt < MAX_DELETE_ATTEMPTS; attempt++) {
        if (run_scontrol(LR_STRV("delete", argument), nullptr))
            return;
        g_usleep(DELETE_RETRY_MICROSECONDS);
    }
    lr_log_message("warning: cannot delete the reservation %s yet; Slurm will purge it",
                   reservation);
}

// Drains every node even after an error. Returns the first error, or null.
static GError *restore_drains(const GPtrArray *nodes, GHashTable *drain_reasons)
{
    GError *first_error = nullptr;
    LR_FOREACH (char, node, nodes) {
        g_autoptr(GError) error = nullptr;
        if (set_state(node, "DRAIN", g_hash_table_lookup(drain_reasons, node), &error))
            continue;
        lr_log_message("warning: %s was undrained and is NOT drained again", node);
        first_error = first_error ?: g_steal_pointer(&error);
    }
    return first_error;
}

LrSlurmAllocation *lr_slurm_allocate_drained_nodes(const LrSlurmAllocationRequest *request,
                                                   GHashTable *drain_reasons, char **reservation,
                                                   GError **error)
{
    // Defers a signal until the nodes are drained again.
    g_autoptr(GCancellable) cancel = g_cancellable_new();
    g_autoptr(LrSignalWatch) signal_watch = lr_signal_watch_new(cancel);
    LrSlurmAllocationRequest reserved = *request;
    if (!request->reservation &&
        !(reserved.reservation = *reservation = create_reservation(request->nodes, error)))
        return nullptr;

    g_autoptr(GPtrArray) undrained = g_ptr_array_new();
    bool ok = true;
    for (const char *const *node = request->nodes; ok && *node; node++)
        if (g_hash_table_contains(drain_reasons, *node) &&
            (ok = set_state(*node, "UNDRAIN", nullptr, error)))
            g_ptr_array_add(undrained, (gpointer)*node);
    g_autoptr(LrSlurmAllocation) allocation =
        ok ? lr_slurm_allocation_new(&reserved, error) : nullptr;
    GError *drain_error = restore_drains(undrained, drain_reasons);
    if (!drain_error)
        return g_steal_pointer(&allocation);
    g_clear_error(error);
    g_propagate_error(error, drain_error);
    return nullptr;
}
