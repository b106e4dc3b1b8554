// The config's `kubernetes` object, decoded.
#pragma once

#include "kube/json_path.h"

// Keep other pods off a failed node, and off a node under test.
#define LR_KUBE_FAILED_TAINT LR_KUBE_DOMAIN "failed"
#define LR_KUBE_RESERVED_TAINT LR_KUBE_DOMAIN "validating"

typedef enum {
    LR_KUBE_OPERATOR_AUTO,
    LR_KUBE_OPERATOR_MPIJOB,
    LR_KUBE_OPERATOR_NONE,
} LrKubeOperator;

typedef enum {
    LR_KUBE_QUARANTINE_NONE,
    LR_KUBE_QUARANTINE_TAINT,
    LR_KUBE_QUARANTINE_CORDON,
} LrKubeQuarantineMode;

// Strings and JSON values are borrowed from the config, and are null if absent.
typedef struct {
    const char *namespace, *context;

    const char *image, *mpirun, *shared_memory;
    LrKubeOperator mpi_operator;
    bool uses_entrypoint, ipc_lock, privileged, uses_compute_domain;
    guint ssh_port, start_timeout_seconds, schedule_timeout_seconds;
    json_t *gpu_resources, *nic_resources, *gpu_device_classes; // arrays of names
    json_t *resources, *networks, *tolerations, *files, *pod_template, *job_labels; // as configured

    struct {
        const char *node_selector, *switch_label;
        double interval_seconds;
        guint min_nodes, max_nodes; // max_nodes is 0 for no limit
        bool reserve;
    } selection;
    // Each label is "key=value".
    struct {
        const char *candidate, *stage_prefix;
        json_t *by_verdict; // verdict name -> label
        json_t *by_stage;   // stage name -> verdict name -> label
    } labels;
    struct {
        const char *time, *reason, *bandwidth;
    } annotations;
    LrKubeQuarantineMode quarantine_mode;
    guint keep_report_count; // 0 keeps all
} LrKubeSettings;

// `json` must be valid and contain the schema's defaults, as that of an LrConfig does.
LrKubeSettings lr_kube_settings_from_json(json_t *json);
const char *lr_kube_quarantine_mode_to_string(LrKubeQuarantineMode mode);
// Returns the tolerations of test pods, without those of `pod_template`. Pinned pods also tolerate
// linerate's quarantine, so that a repaired node can pass again.
json_t *lr_kube_build_tolerations(const LrKubeSettings *settings, bool is_pinned);
