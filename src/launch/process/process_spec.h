// The one local process that represents a job: the program itself, mpirun or srun.
#pragma once

#include "launch/job.h"
#include "util/argv.h"

// LINERATE_SET_X carries the value of X to the rank's script, which then sets X. Slurm's GRES
// plugin and container images overwrite variables such as CUDA_VISIBLE_DEVICES on the way there.
#define LR_CARRIER_PREFIX "LINERATE_SET_"

typedef struct LrProcessSpec LrProcessSpec;

// Terminates what the job leaves outside the local host. See remote_cleanup.h.
typedef struct {
    // Calls `done` once, from the main loop. `spec` must live until then.
    void (*start)(LrProcessSpec *spec, GDestroyNotify done, gpointer data);
    // Called instead of start() after a successful exit.
    void (*defer)(const LrProcessSpec *spec, gpointer context);
    gpointer context;
} LrCleanupHooks;

struct LrProcessSpec {
    char *id; // see process_tree.h
    GPtrArray *argv;
    GStrv environment;          // complete
    GString *shown_environment; // "NAME=value " for each variable that the launcher chose
    // One argv per remote host, such as `ssh node1`. A shell command appended to it runs there.
    GPtrArray *remote_prefixes;
    LrCleanupHooks cleanup; // all null if the job has nothing outside the local host
    char *slurm_job_name;   // of srun's standalone job; or null
    char *temp_directory;   // removed with the spec; or null
    char *error_message;    // why the job cannot start; or null
    bool uses_ssh;
    bool hangs_on_ssh_failure;
    bool uses_slurm;
};

// The environment starts as linerate's own, overlaid with the job's. A container's variables are
// also carried.
LrProcessSpec *lr_process_spec_new(const LrJob *job);
void lr_process_spec_free(LrProcessSpec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrProcessSpec, lr_process_spec_free)

// A null `value` unsets the variable.
void lr_process_spec_setenv(LrProcessSpec *spec, const char *name, const char *value);
// Sets a variable unless it is already set, and shows it in lr_process_spec_describe().
void lr_process_spec_setenv_default(LrProcessSpec *spec, const char *name, const char *value);

// Sets the carrier of a variable. A name that bash cannot export is ignored.
void lr_process_spec_carry_variable(LrProcessSpec *spec, const char *name, const char *value);
// The same with the value that the process has, unless the variable is unset or already carried.
void lr_process_spec_carry_inherited(LrProcessSpec *spec, const char *name);
// The same for each variable of the job.
void lr_process_spec_carry_environment(LrProcessSpec *spec, const LrJob *job);
// The names of the carriers that are set.
GPtrArray *lr_process_spec_list_carriers(const LrProcessSpec *spec);

// Adds the prefix `before`, `host`, `after`. `after` may be null.
void lr_process_spec_add_remote_prefix(LrProcessSpec *spec, const char *const *before,
                                       const char *host, const char *const *after);

char *lr_process_spec_describe(const LrProcessSpec *spec);
