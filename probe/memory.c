#include "memory.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

void *allocate_or_abort(size_t bytes)
{
    void *memory = calloc(1, bytes + 1);
    if (!memory) {
        printf("linerate-probe: Test failure: cannot allocate %zu bytes\n", bytes);
        fflush(stdout);
        MPI_Abort(MPI_COMM_WORLD, 1);
        abort();
    }
    return memory;
}
