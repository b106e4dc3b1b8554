#include "pairs_options.h"

#include "memory.h"
#include "numbers.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr int MAX_NODES = 1 << 20;
constexpr int MAX_RAILS = 64;
constexpr int MAX_SECONDS = 86400;

static const char help[] =
    "Usage: linerate-probe pairs --nodes N [OPTION...]\n"
    "Measures rounds of disjoint pairs of nodes, on all rails at once and in each direction.\n"
    "Start one rank per rail on each node, in block order. Nodes are indexed from 0.\n\n"
    "      --nodes N              Nodes in the job\n"
    "      --rails N              Ranks on each node (default 1)\n"
    "      --nics [NODES=]NAMES   Each rail's NIC, on NODES or on all: eth0,eth1 or\n"
    "                             0-3,7=mlx5_0:1,- where '-' is a rail that the node lacks.\n"
    "                             May be repeated. Without it, MPI chooses\n"
    "      --all-pairs            All pairs, also above 64 nodes; else 16 partners or more\n"
    "      --absent INDEXES       Follow the schedule of a larger job, without these of its nodes\n"
    "      --first-round N        Skip the first N rounds of the schedule\n"
    "      --pairs ROUNDS         Instead of the schedule: 0-1,2-3/0-2 is two rounds\n"
    "      --round-time SECONDS   Sending time of a round, half for each direction (default 0.2)\n"
    "      --timeout SECONDS      Exit with status 3 if a round overruns by this (default 10)\n\n"
    "Example:\n"
    "  mpirun --host a:2,b:2 linerate-probe pairs --nodes 2 --rails 2 --nics eth0,eth1\n";

static const struct option flags[] = {
    {"nodes", required_argument, nullptr, 'n'},
    {"rails", required_argument, nullptr, 'r'},
    {"nics", required_argument, nullptr, 'i'},
    {"all-pairs", no_argument, nullptr, 'a'},
    {"absent", required_argument, nullptr, 'x'},
    {"first-round", required_argument, nullptr, 'f'},
    {"pairs", required_argument, nullptr, 'p'},
    {"round-time", required_argument, nullptr, 's'},
    {"timeout", required_argument, nullptr, 't'},
    {"help", no_argument, nullptr, 'h'},
    {},
};

// The lists, which can be parsed only once the node count is known.
typedef struct {
    const char *absent, *pairs;
    const char **nics;
    int nics_count;
} ListArguments;

static int count_items(const char *text, char separator)
{
    int count = 1;
    for (; (text = strchr(text, separator)); text++)
        count++;
    return count;
}

static bool apply_nics(const char *text, PairsOptions *options)
{
    const char *equals = strchr(text, '='), *names = equals ? equals + 1 : text;
    if (count_items(names, ',') != options->rail_count)
        return false;
    int first = 0, last = options->node_count - 1;
    do {
        if (equals && (!parse_range(&text, &first, &last) || last >= options->node_count))
            return false;
        for (int node = first; node <= last; node++)
            options->nic_lists[node] = names;
    } while (equals && text != equals);
    return true;
}

// `text` lists ascending indexes in the schedule.
static bool apply_absent(const char *text, PairsOptions *options)
{
    int absent_count = 0, previous = -1, first, last;
    for (const char *cursor = text; *cursor; previous = last) {
        if (!parse_range(&cursor, &first, &last) || first <= previous || last < first ||
            last >= MAX_NODES)
            return false;
        absent_count += last - first + 1;
    }
    int total = options->schedule.node_count = options->node_count + absent_count;
    if (previous >= total)
        return false;
    options->scheduled_nodes = allocate_or_abort(total * sizeof(int));
    options->schedule_indexes = allocate_or_abort(options->node_count * sizeof(int));
    while (parse_range(&text, &first, &last))
        for (int index = first; index <= last; index++)
            options->scheduled_nodes[index] = LR_NO_PARTNER;
    for (int index = 0, node = 0; index < total; index++)
        if (options->scheduled_nodes[index] != LR_NO_PARTNER) {
            options->schedule_indexes[node] = index;
            options->scheduled_nodes[index] = node++;
        }
    options->round_count = lr_pair_schedule_count_rounds(&options->schedule) - options->first_round;
    return true;
}

// `last_rounds` has, by node, the last round (from 1) that named it.
static bool check_round(const char **cursor, int round, int node_count, int *last_rounds)
{
    do {
        int nodes[2];
        if (!parse_range(cursor, &nodes[0], &nodes[1]))
            return false;
        for (int i = 0; i < 2; i++) {
            if (nodes[i] >= node_count || last_rounds[nodes[i]] == round)
                return false;
            last_rounds[nodes[i]] = round;
        }
    } while (**cursor && !skip_character(cursor, '/'));
    return true;
}

static bool apply_pairs(const char *text, PairsOptions *options)
{
    options->round_count = count_items(text, '/');
    options->listed_rounds = allocate_or_abort(options->round_count * sizeof(char *));
    int *last_rounds = allocate_or_abort(options->node_count * sizeof(int));
    bool is_valid = true;
    for (int round = 0; is_valid && round < options->round_count; round++) {
        options->listed_rounds[round] = text;
        is_valid = check_round(&text, round + 1, options->node_count, last_rounds);
    }
    free(last_rounds);
    return is_valid;
}

// Returns an error message, or null.
static const char *apply_lists(const ListArguments *lists, PairsOptions *options)
{
    if (options->node_count < 2 || options->node_count > MAX_NODES)
        return "--nodes must be from 2 to 1048576";
    if (options->rail_count > MAX_RAILS)
        return "--rails must be at most 64";
    options->nic_lists = allocate_or_abort(options->node_count * sizeof(char *));
    for (int i = 0; i < lists->nics_count; i++)
        if (!apply_nics(lists->nics[i], options))
            return "--nics needs one name per rail, and indexes below --nodes";
    if (lists->pairs)
        return apply_pairs(lists->pairs, options)
                   ? nullptr
                   : "--pairs needs disjoint pairs in each round, of indexes below --nodes";
    if (!apply_absent(lists->absent, options))
        return "--absent needs ascending indexes within the schedule";
    return options->round_count > 0 ? nullptr : "--first-round is past the last round";
}

static bool set_option(int flag, const char *text, ListArguments *lists, PairsOptions *options)
{
    bool is_valid = true;
    switch (flag) {
    case 'n':
        options->node_count = parse_count(text, 0, &is_valid);
        break;
    case 'r':
        options->rail_count = parse_count(text, 1, &is_valid);
        break;
    case 'i':
        lists->nics[lists->nics_count++] = text;
        break;
    case 'a':
        options->schedule.all_pairs = true;
        break;
    case 'x':
        lists->absent = text;
        break;
    case 'f':
        options->first_round = parse_count(text, 0, &is_valid);
        break;
    case 'p':
        lists->pairs = text;
        break;
    case 's':
        options->round_seconds = parse_number(text, false, 0.001, MAX_SECONDS, &is_valid);
        break;
    default:
        options->timeout_seconds = parse_number(text, false, 0.1, MAX_SECONDS, &is_valid);
    }
    return is_valid;
}

static OptionsParseResult parse_flags(int argc, char **argv, bool should_print,
                                      ListArguments *lists, PairsOptions *options)
{
    opterr = should_print;
    for (int flag; (flag = getopt_long(argc, argv, "h", flags, nullptr)) != -1;) {
        if (flag == 'h') {
            fputs(should_print ? help : "", stdout);
            return OPTIONS_HELP;
        }
        if (flag == '?')
            return OPTIONS_INVALID;
        if (!set_option(flag, optarg, lists, options))
            return options_reject(should_print, "invalid value", optarg);
    }
    if (optind < argc)
        return options_reject(should_print, "unexpected argument", argv[optind]);
    const char *error_message = apply_lists(lists, options);
    return error_message ? options_reject(should_print, error_message, nullptr) : OPTIONS_RUN;
}

OptionsParseResult pairs_options_parse(int argc, char **argv, bool should_print,
                                       PairsOptions *options)
{
    *options = (PairsOptions){.rail_count = 1, .round_seconds = 0.2, .timeout_seconds = 10};
    ListArguments lists = {.absent = "", .nics = allocate_or_abort(argc * sizeof(char *))};
    OptionsParseResult result = parse_flags(argc, argv, should_print, &lists, options);
    free(lists.nics);
    return result;
}

void pairs_options_clear(PairsOptions *options)
{
    free(options->nic_lists);
    free(options->listed_rounds);
    free(options->schedule_indexes);
    free(options->scheduled_nodes);
}

int pairs_options_get_partner(const PairsOptions *options, int round, int node)
{
    if (!options->listed_rounds) {
        int index = lr_pair_schedule_get_partner(&options->schedule, options->first_round + round,
                                                 options->schedule_indexes[node]);
        return index == LR_NO_PARTNER ? index : options->scheduled_nodes[index];
    }
    int first, second;
    for (const char *cursor = options->listed_rounds[round]; parse_range(&cursor, &first, &second);)
        if (first == node || second == node)
            return first == node ? second : first;
    return LR_NO_PARTNER;
}

bool pairs_options_get_nic(const PairsOptions *options, int node, int rail, char name[NAME_MAX])
{
    const char *item = options->nic_lists[node];
    for (int i = 0; item && i < rail; i++)
        item = strchr(item, ',') + 1;
    snprintf(name, NAME_MAX, "%.*s", item ? (int)strcspn(item, ",") : 0, item ? item : "");
    if (strcmp(name, "-") != 0)
        return true;
    name[0] = '\0';
    return false;
}
