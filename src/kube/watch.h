// Follows a list of objects, across broken connections and expired versions.
#pragma once

#include "kube/client.h"

typedef struct LrKubeWatch LrKubeWatch;

typedef struct {
    // Called for each object that is there at the start, and on each change.
    void (*changed)(json_t *object, bool deleted, gpointer data);
    // The API is unreachable. The watch keeps retrying.
    void (*failed)(const GError *error, gpointer data);
    gpointer data;
} LrKubeWatcher;

// Delivers the initial list synchronously, and later changes from the default main context.
LrKubeWatch *lr_kube_watch_new(LrKube *kube, const char *path, LrKubeWatcher watcher,
                               GError **error);
void lr_kube_watch_free(LrKubeWatch *watch);
