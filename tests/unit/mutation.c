// Seeded mutants of healthy logs and of directories of logs, read and evaluated as `report` does.
// No mutant may pass, and the unmodified inputs must. --verbose prints the counts.
#include "evaluate/evaluate.h"
#include "input/input_loader.h"

#include <glib/gstdio.h>
#include <math.h>

#ifdef __SANITIZE_ADDRESS__
constexpr int MUTANTS_PER_KIND = 200;
constexpr int HEALTHY_TRIAL_COUNT = 200;
#else
constexpr int MUTANTS_PER_KIND = 1700;
constexpr int HEALTHY_TRIAL_COUNT = 3000;
#endif
constexpr int MAX_LOG_COUNT = 6;
constexpr int SIZE_COUNT = 14;      // 1 MiB to 8 GiB
constexpr int FIRST_LARGE_SIZE = 7; // the index of 128 MiB
constexpr double NOISE = 0.02;
constexpr double LATENCY_US = 25;

typedef struct {
    const char *hardware; // JSON
    const char *gpu, *operation;
    guint node_count, gpus_per_node;
    double ceiling_gbs;
} Cluster;

#define H100 "{\"gpu\": \"h100\", \"nics\": 8, \"nic_gbps\": 400}", "NVIDIA H100 80GB HBM3"

static const Cluster clusters[] = {
    {H100, "all_reduce", 1, 8, 370},
    {H100, "all_reduce", 2, 8, 400},
    {H100, "all_gather", 4, 8, 400},
    {H100, "alltoall", 2, 8, 93.75},
    {"{\"gpu\": \"a100\", \"nics\": 4, \"nic_gbps\": 200, \"gpus_per_node\": 4}",
     "NVIDIA A100-SXM4-80GB", "all_reduce", 2, 4, 100},
    {"{\"gpu\": \"mi300x\", \"gpus_per_node\": 8}", "AMD Instinct MI300X", "all_reduce", 1, 8, 336},
    {"{\"gpu\": \"gb200\", \"domain_gpus\": 72}", "NVIDIA GB200", "all_gather", 4, 4, 722},
};

// What to generate. The zero value of each mutable field is healthy.
typedef struct {
    const Cluster *cluster;
    GRand *random;
    guint log_index;
    guint first_slow_size, slow_size_count;
    double slow_factor;
    bool lacks_gpu;
} LogSpec;

typedef struct {
    GRand *random;
    LogSpec spec; // of the log to mutate
    GString *log; // generated from `spec` unless the mutation has done so
    json_t *criteria;
} Mutant;

typedef void (*MutateFunc)(Mutant *mutant);

static char *input_directory;

static double draw_normal(GRand *random)
{
    return sqrt(-2 * log(1 - g_rand_double(random))) * cos(2 * G_PI * g_rand_double(random));
}

static guint draw_below(GRand *random, gsize limit)
{
    return g_rand_int_range(random, 0, (gint32)limit);
}

// Returns the number of ranks.
static guint append_rank_lines(GString *log, const LogSpec *spec)
{
    const Cluster *cluster = spec->cluster;
    guint gpu_count = cluster->node_count * cluster->gpus_per_node, rank = 0;
    guint missing_index = spec->lacks_gpu ? draw_below(spec->random, gpu_count) : gpu_count;
    for (guint i = 0; i < gpu_count; i++)
        if (i != missing_index)
            g_string_append_printf(
                log, "#  Rank %2u Group  0 Pid %6u on node%u-%u device %2u [0000:1b:00] %s\n",
                rank++, 4000 + i, spec->log_index, i / cluster->gpus_per_node,
                i % cluster->gpus_per_node, cluster->gpu);
    return rank;
}

// Returns the mean busbw.
static double append_rows(GString *log, const LogSpec *spec, guint rank_count)
{
    bool is_all_reduce = g_str_equal(spec->cluster->operation, "all_reduce");
    double bus_factor = (is_all_reduce ? 2.0 : 1.0) * (rank_count - 1) / rank_count, sum = 0;
    double peak_gbs = spec->cluster->ceiling_gbs * g_rand_double_range(spec->random, 0.9, 0.98);
    for (guint i = 0; i < SIZE_COUNT; i++) {
        double size = ldexp(1, 20 + (int)i);
        bool is_slow =
            i >= spec->first_slow_size && i < spec->first_slow_size + spec->slow_size_count;
        g_string_append_printf(log, "%12.0f  %12.0f     float  %6s      -1", size,
                               size / 4 / (is_all_reduce ? 1 : rank_count),
                               is_all_reduce ? "sum" : "none");
        for (int placement = 0; placement < 2; placement++) {
            double time_us = (LATENCY_US + size * bus_factor / peak_gbs / 1e3) *
                             (1 + NOISE * draw_normal(spec->random)) /
                             (is_slow ? spec->slow_factor : 1);
            double algbw = size / time_us / 1e3;
            g_string_append_printf(log, "  %7.1f  %6.2f  %6.2f       0", time_us, algbw,
                                   algbw * bus_factor);
            sum += algbw * bus_factor;
        }
        g_string_append_c(log, '\n');
    }
    return sum / (2 * SIZE_COUNT);
}

static GString *generate_log(const LogSpec *spec)
{
    GString *log = g_string_new(nullptr);
    g_string_printf(
        log,
        "# Collective test starting: %s_perf\n"
        "# nThread 1 nGpus 1 minBytes 1048576 maxBytes 8589934592 step: 2(factor) "
        "warmup iters: 5 iters: 20 agg iters: 1 validation: 1 graph: 0\n#\n# Using devices\n",
        spec->cluster->operation);
    guint rank_count = append_rank_lines(log, spec);
    g_string_append(log,
                    "#\n#                                        out-of-place            in-place\n"
                    "#       size         count      type   redop    root     time   algbw   busbw"
                    "  #wrong     time   algbw   busbw  #wrong\n");
    double average = append_rows(log, spec, rank_count);
    g_string_append_printf(log, "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : %g\n",
                           average);
    return log;
}

static void slow_large_sizes(Mutant *mutant)
{
    LogSpec *spec = &mutant->spec;
    spec->first_slow_size =
        FIRST_LARGE_SIZE + draw_below(mutant->random, SIZE_COUNT - FIRST_LARGE_SIZE);
    spec->slow_size_count = 1 + draw_below(mutant->random, SIZE_COUNT - spec->first_slow_size);
    spec->slow_factor =
        g_rand_double_range(mutant->random, 0.02, spec->slow_size_count > 1 ? 0.65 : 0.5);
}

// At any byte before the trailer.
static void truncate_log(Mutant *mutant)
{
    mutant->log = generate_log(&mutant->spec);
    gsize trailer_offset = strstr(mutant->log->str, "# Out of bounds") - mutant->log->str;
    g_string_truncate(mutant->log, draw_below(mutant->random, trailer_offset));
}

// As a terminal does, at a width that splits each row before its in-place busbw.
static void wrap_lines(Mutant *mutant)
{
    g_autoptr(GString) original = generate_log(&mutant->spec);
    guint width = 40 + draw_below(mutant->random, 60), column = 0;
    mutant->log = g_string_new(nullptr);
    for (const char *at = original->str; *at; at++) {
        column = *at == '\n' ? 0 : column + 1;
        if (column > width) {
            g_string_append_c(mutant->log, '\n');
            column = 1;
        }
        g_string_append_c(mutant->log, *at);
    }
}

static void replace_by_error(Mutant *mutant)
{
    static const char *const errors[] = {
        "",
        "srun: error: node3: task 5: Segmentation fault (core dumped)\n",
        "slurmstepd: error: *** STEP 41.0 ON node3 CANCELLED AT 2026-01-05T10:00:00 ***\n",
        "node3: Test NCCL failure common.cu:1012 'unhandled system error'\n",
        ("node3:41:97 [2] transport/net_ib.cc:1698 NCCL WARN NET/IB : Got completion with error "
         "12\n"),
        "[1767607200.1] [node3:41 :0] ib_md.c:309 UCX  ERROR ibv_reg_mr failed: Bad address\n",
        "ssh: connect to host node3 port 22: No route to host\n",
        "job wrapper: giving up on node3\n",
    };
    mutant->log = g_string_new(errors[draw_below(mutant->random, G_N_ELEMENTS(errors))]);
}

static void drop_gpu(Mutant *mutant)
{
    mutant->spec.lacks_gpu = true;
}

// The log misses a target whose operation is misspelt, or is spelt in another valid way.
static void misspell_target(Mutant *mutant)
{
    g_autoptr(GString) name = g_string_new(mutant->spec.cluster->operation);
    guint index = draw_below(mutant->random, name->len);
    switch (draw_below(mutant->random, 3)) {
    case 0:
        g_string_erase(name, index, 1);
        break;
    case 1:
        name->str[index] = g_ascii_toupper(name->str[index]);
        break;
    default:
        g_string_insert_c(name, index, (char)('a' + draw_below(mutant->random, 26)));
    }
    json_object_set_new(mutant->criteria, "sol",
                        json_pack("{s:[{s:f, s:{s:s}}]}", "bandwidth", "value",
                                  2 * mutant->spec.cluster->ceiling_gbs, "match", "operation",
                                  name->str));
}

static char *build_log_path(guint index)
{
    return g_strdup_printf("%s/run-%u.log", input_directory, index);
}

static void write_log(guint index, const GString *log)
{
    g_autofree char *path = build_log_path(index);
    g_assert_true(g_file_set_contents_full(path, log->str, (gssize)log->len,
                                           G_FILE_SET_CONTENTS_NONE, 0600, nullptr));
}

// Returns whether `report` would exit with 0. `mutate` may be null.
static bool run_trial(GRand *random, MutateFunc mutate, bool expects_pass)
{
    const Cluster *cluster = &clusters[draw_below(random, G_N_ELEMENTS(clusters))];
    guint log_count = draw_below(random, 4) ? 1 : 2 + draw_below(random, MAX_LOG_COUNT - 1);
    g_autoptr(json_t) criteria =
        json_pack("{s:o}", "hardware", json_loads(cluster->hardware, 0, nullptr));
    Mutant mutant = {random,
                     {cluster, random, .log_index = draw_below(random, log_count)},
                     .criteria = criteria};
    if (mutate)
        mutate(&mutant);
    g_autoptr(GString) mutated_log = mutant.log ?: generate_log(&mutant.spec);
    write_log(mutant.spec.log_index, mutated_log);
    for (guint i = 0; i < log_count; i++) {
        g_autoptr(GString) log = i == mutant.spec.log_index
                                     ? nullptr
                                     : generate_log(&(LogSpec){cluster, random, .log_index = i});
        if (log)
            write_log(i, log);
    }

    g_autoptr(LrReport) report = lr_report_new();
    bool has_passed = false;
    if (lr_inputs_read(LR_STRV(input_directory), &(LrInputOptions){}, report, nullptr)) {
        LR_FOREACH (LrTest, test, report->tests)
            test->criteria = json_incref(criteria);
        lr_evaluate_report(report, nullptr);
        has_passed = lr_report_has_passed(report);
    }
    if (has_passed != expects_pass)
        g_test_message("unexpected verdict for %u logs, one of which is:\n%s", log_count,
                       mutated_log->str);
    for (guint i = 0; i < log_count; i++) {
        g_autofree char *path = build_log_path(i);
        g_unlink(path);
    }
    return has_passed;
}

typedef struct {
    const char *name;
    MutateFunc mutate;
} Mutation;

static const Mutation mutations[] = {
    {"slow-large-sizes", slow_large_sizes},
    {"truncate-log", truncate_log},
    {"wrap-lines", wrap_lines},
    {"replace-by-error", replace_by_error},
    {"drop-gpu", drop_gpu},
    {"misspell-target", misspell_target},
};

static void test_mutants_never_pass(gconstpointer data)
{
    const Mutation *mutation = data;
    g_autoptr(GRand) random = g_rand_new_with_seed(g_str_hash(mutation->name));
    guint pass_count = 0;
    for (int i = 0; i < MUTANTS_PER_KIND; i++)
        if (run_trial(random, mutation->mutate, false))
            pass_count++;
    g_test_message("%s: %u of %d mutants pass", mutation->name, pass_count, MUTANTS_PER_KIND);
    g_assert_cmpuint(pass_count, ==, 0);
}

static void test_healthy_inputs_pass()
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    guint failure_count = 0;
    for (int i = 0; i < HEALTHY_TRIAL_COUNT; i++)
        if (!run_trial(random, nullptr, true))
            failure_count++;
    g_test_message("%u of %d unmodified inputs do not pass", failure_count, HEALTHY_TRIAL_COUNT);
    g_assert_cmpuint(failure_count, <=, HEALTHY_TRIAL_COUNT / 1000);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_set_nonfatal_assertions();
    input_directory = g_dir_make_tmp("linerate-mutation-XXXXXX", nullptr);
    g_assert_nonnull(input_directory);
    for (guint i = 0; i < G_N_ELEMENTS(mutations); i++) {
        g_autofree char *path = g_strconcat("/mutation/", mutations[i].name, nullptr);
        g_test_add_data_func(path, &mutations[i], test_mutants_never_pass);
    }
    g_test_add_func("/mutation/healthy-inputs-pass", test_healthy_inputs_pass);
    int status = g_test_run();
    g_rmdir(input_directory);
    g_free(input_directory);
    return status;
}
