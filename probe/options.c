#include "options.h"

#include "numbers.h"

#include <getopt.h>
#include <limits.h>
#include <stdio.h>

// MPI counts elements in an int.
constexpr double MAX_BYTES = (double)(4ULL << 30);

static const char help[] =
    "Usage: linerate-probe [COLLECTIVE] [OPTION...]\n"
    "       linerate-probe pairs [OPTION...]   (see linerate-probe pairs --help)\n"
    "Measures MPI on host memory, and prints a table as nccl-tests does.\n\n"
    "COLLECTIVE is all_reduce (the default), all_gather, reduce_scatter, alltoall,\n"
    "broadcast or sendrecv. Sizes take K, M and G, as powers of 1024.\n\n"
    "  -b, --minbytes SIZE      First size (default 32M)\n"
    "  -e, --maxbytes SIZE      Last size (default 32M, at most 4G)\n"
    "  -i, --stepbytes SIZE     Step between sizes (default 1M)\n"
    "  -f, --stepfactor N       Factor between sizes, instead of a step\n"
    "  -n, --iters N            Timed iterations (default 20)\n"
    "  -m, --agg_iters N        Operations in each of them (default 1)\n"
    "  -w, --warmup_iters N     Untimed iterations first (default 5)\n"
    "  -N, --run_cycles N       Sweeps (default 1)\n"
    "  -c, --check N            Untimed iterations whose data is checked (default 1)\n"
    "  -g, --ngpus 1            Accepted, as is -t 1; the probe uses no GPU\n"
    "      --max-time SECONDS   Limit the iterations to about this time per size\n\n"
    "Example:\n"
    "  mpirun -n 2 linerate-probe sendrecv -b 1K -e 64M -f 4 --max-time 0.5\n";

static const struct option flags[] = {
    {"minbytes", required_argument, nullptr, 'b'},
    {"maxbytes", required_argument, nullptr, 'e'},
    {"stepbytes", required_argument, nullptr, 'i'},
    {"stepfactor", required_argument, nullptr, 'f'},
    {"iters", required_argument, nullptr, 'n'},
    {"agg_iters", required_argument, nullptr, 'm'},
    {"warmup_iters", required_argument, nullptr, 'w'},
    {"run_cycles", required_argument, nullptr, 'N'},
    {"check", required_argument, nullptr, 'c'},
    {"ngpus", required_argument, nullptr, 'g'},
    {"nthreads", required_argument, nullptr, 't'},
    {"max-time", required_argument, nullptr, 'S'},
    {"help", no_argument, nullptr, 'h'},
    {},
};

static bool set_option(int flag, const char *text, ProbeOptions *options)
{
    bool is_valid = false;
    switch (flag) {
    case 'b':
        options->min_bytes = (size_t)parse_number(text, true, 0, MAX_BYTES, &is_valid);
        break;
    case 'e':
        options->max_bytes = (size_t)parse_number(text, true, 0, MAX_BYTES, &is_valid);
        break;
    case 'i':
        options->step_bytes = (size_t)parse_number(text, true, 1, MAX_BYTES, &is_valid);
        break;
    case 'f':
        options->step_factor = parse_count(text, 1, &is_valid);
        break;
    case 'n':
        options->iteration_count = parse_count(text, 1, &is_valid);
        break;
    case 'm':
        options->operations_per_iteration = parse_count(text, 1, &is_valid);
        break;
    case 'w':
        options->warmup_count = parse_count(text, 0, &is_valid);
        break;
    case 'N':
        options->cycle_count = parse_count(text, 1, &is_valid);
        break;
    case 'c':
        options->check_count = parse_count(text, 0, &is_valid);
        break;
    case 'S':
        options->max_seconds = parse_number(text, false, 0, INT_MAX, &is_valid);
        break;
    default:
        parse_number(text, false, 1, 1, &is_valid);
    }
    return is_valid;
}

OptionsParseResult options_reject(bool should_print, const char *message, const char *text)
{
    if (should_print && text)
        fprintf(stderr, "linerate-probe: %s '%s'; see --help\n", message, text);
    else if (should_print)
        fprintf(stderr, "linerate-probe: %s; see --help\n", message);
    return OPTIONS_INVALID;
}

OptionsParseResult options_parse(int argc, char **argv, bool should_print, ProbeOptions *options)
{
    *options = (ProbeOptions){
        .collective = "all_reduce",
        .min_bytes = 32 << 20,
        .max_bytes = 32 << 20,
        .step_bytes = 1 << 20,
        .iteration_count = 20,
        .operations_per_iteration = 1,
        .warmup_count = 5,
        .cycle_count = 1,
        .check_count = 1,
    };
    opterr = should_print;
    for (int flag;
         (flag = getopt_long(argc, argv, "b:e:i:f:n:m:w:N:c:g:t:h", flags, nullptr)) != -1;) {
        if (flag == 'h') {
            fputs(should_print ? help : "", stdout);
            return OPTIONS_HELP;
        }
        if (flag == '?')
            return OPTIONS_INVALID;
        if (!set_option(flag, optarg, options))
            return options_reject(should_print, "invalid value", optarg);
    }
    if (optind < argc)
        options->collective = argv[optind++];
    if (optind < argc)
        return options_reject(should_print, "unexpected argument", argv[optind]);
    if (options->min_bytes > options->max_bytes)
        return options_reject(should_print, "--minbytes exceeds --maxbytes", nullptr);
    if (options->iteration_count > INT_MAX / options->operations_per_iteration)
        return options_reject(should_print, "--iters times --agg_iters exceeds INT_MAX", nullptr);
    return OPTIONS_RUN;
}
