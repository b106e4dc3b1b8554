// Polls squeue for a pending job until it runs. srun itself reports neither nodes that are booting
// nor most of the limits that keep a job pending indefinitely.
#pragma once

#include <glib.h>

typedef enum {
    LR_QUEUE_PENDING,
    LR_QUEUE_BLOCKED, // pending for a reason that the end of other jobs does not remove
    LR_QUEUE_STARTED,
} LrQueueState;

// `reason` is Slurm's. For LR_QUEUE_PENDING it is null when it is routine or has not changed.
typedef void (*LrQueueStateFunc)(LrQueueState state, const char *reason, gpointer data);

typedef struct LrQueueWatch LrQueueWatch;

LrQueueWatch *lr_queue_watch_new(const char *job_name, LrQueueStateFunc callback, gpointer data);
void lr_queue_watch_free(LrQueueWatch *watch);
