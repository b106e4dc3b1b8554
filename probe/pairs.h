// `linerate-probe pairs`: many pairs of nodes in one job. docs/fabric.md has the output format.
#pragma once

// Calls MPI_Init(), unless the arguments or the NIC are invalid. Returns the exit status.
int pairs_run(int argc, char **argv);
