// linerate-probe: MPI benchmarks on host memory, of one collective or of many pairs of nodes.
#include "pairs.h"
#include "sweep.h"

#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int run_collective(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    CollectiveArgs args = {};
    MPI_Comm_rank(MPI_COMM_WORLD, &args.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &args.rank_count);

    ProbeOptions options;
    OptionsParseResult result = options_parse(argc, argv, args.rank == 0, &options);
    if (result != OPTIONS_RUN)
        return result == OPTIONS_HELP ? 0 : 2;
    const Collective *collective = collective_find(options.collective);
    if (collective)
        return sweep_run(collective, &args, &options);
    if (args.rank == 0)
        fprintf(stderr, "linerate-probe: unknown collective '%s'; see --help\n",
                options.collective);
    return 2;
}

// Before 4.2, MPICH on UCX can deadlock if one rank closes its connections while another is
// still in its last call. A barrier is such a call, so only a delay prevents it.
static void wait_before_finalize()
{
#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION < 40200000
    usleep(500000);
#endif
}

int main(int argc, char **argv)
{
    // Buffered until iteration_seconds fflush(), so that other ranks' output cannot interleave with
    // a row.
    setvbuf(stdout, nullptr, _IOFBF, BUFSIZ);
    bool is_pairs = argc > 1 && strcmp(argv[1], "pairs") == 0;
    int status = is_pairs ? pairs_run(argc - 1, argv + 1) : run_collective(argc, argv);
    int is_initialized;
    MPI_Initialized(&is_initialized);
    if (!is_initialized)
        return status;
    wait_before_finalize();
    MPI_Finalize();
    return status;
}
