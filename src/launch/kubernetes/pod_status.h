// Interprets the status of a test's pod. No I/O.
#pragma once

#include "kube/json_path.h"

bool lr_pod_is_worker(json_t *pod);
// The state of the test's container, if it is "running", "waiting" or "terminated"; else null.
json_t *lr_pod_find_state(json_t *pod, const char *state);

// Formats why the pod has not started, which may be transient; null if nothing blocks it.
char *lr_pod_format_pending_reason(json_t *pod);
// Formats why the pod ended, if not by its test's exit; otherwise null.
char *lr_pod_format_failure_reason(json_t *pod, bool deleted);
