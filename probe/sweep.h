// Runs one collective over message sizes, and prints a table in the format of nccl-tests.
#pragma once

#include "collectives.h"
#include "options.h"

// Returns the exit status: 1 after a data mismatch, else 0.
int sweep_run(const Collective *collective, CollectiveArgs *args, const ProbeOptions *options);
