// The lifecycle of one job: create its objects, watch them, read the log, delete them.
#pragma once

#include "kube/client.h"
#include "launch/launcher.h"

typedef struct LrKubeJob LrKubeJob;

// `objects` come from lr_manifest_build_objects(). `done` is called from the main loop, after which
// the job is freed.
LrKubeJob *lr_kube_job_start(LrKube *kube, const LrJob *spec, const LrKubeSettings *settings,
                             json_t *objects, GCancellable *cancel, LrJobDoneFunc done,
                             gpointer data);
// Ends the job as not started, unless it has ended.
void lr_kube_job_abandon(LrKubeJob *job, const char *reason);

// Watch events for the job's objects.
void lr_kube_job_on_pod(LrKubeJob *job, json_t *pod, bool deleted);
void lr_kube_job_on_mpijob(LrKubeJob *job, json_t *mpijob, bool deleted);
void lr_kube_job_on_warning(LrKubeJob *job, json_t *event, bool deleted);
