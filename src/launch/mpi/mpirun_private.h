// What mpirun.c shares with the command builders of the two MPI implementations.
#pragma once

#include "launch/process/process_spec.h"

typedef struct {
    const LrJob *job;
    const char *host_slots; // "node1:8,node2:8"; null when a scheduler or the user selects hosts
    bool is_in_allocation;  // the job's hosts belong to a Slurm allocation
    bool default_args;      // see LrLauncherOptions
    GStrv file_parameters;  // "name=value" from Open MPI's MCA parameter files
} LrMpirunRequest;

// Both append mpirun's arguments and the rank command to `spec->argv`.
void lr_openmpi_build_command(const LrMpirunRequest *request, LrProcessSpec *spec);
void lr_mpich_build_command(const LrMpirunRequest *request, LrProcessSpec *spec);

// `program` is the path or name of mpirun.
GStrv lr_openmpi_read_parameter_files(const char *program);
void lr_openmpi_create_session_directory(const LrJob *job, GStrv file_parameters,
                                         LrProcessSpec *spec);
