// Follows a container's log while it is written, so that the kubelet's rotation loses nothing.
#pragma once

#include "kube/client.h"

typedef struct LrPodLog LrPodLog;

typedef struct {
    // Receives each line once, even across reconnections. Returning false ends the log.
    LrKubeLineFunc line;
    // Called once. `error_message` is null unless the log is incomplete.
    void (*ended)(const char *error_message, gpointer data);
    gpointer data;
} LrPodLogReader;

// The container must have started.
LrPodLog *lr_pod_log_follow(LrKube *kube, const char *pod, const char *container,
                            LrPodLogReader reader);
// The container has ended, so the log ends after what has been written.
void lr_pod_log_finish(LrPodLog *log);
void lr_pod_log_free(LrPodLog *log);
