// Each case is a config, and what its tests must resolve to.
#include "config/plan.h"

#include <unistd.h>

// One suite `s` of the configuration `c`.
#define SUITE "test_suites: [{name: s, config: c}]\n"

typedef char *(*Show)(const LrPlannedTest *test);

typedef struct {
    const char *name;
    const char *yaml;
    Show show;
    const char *expected; // what `show` gives for each test, joined by " | "
    LrPlanOptions selection;
} Case;

static char *format_names(const LrPlannedTest *test)
{
    return g_strconcat(test->suite, "/", test->name, nullptr);
}

static char *format_points(const LrPlannedTest *test)
{
    g_autofree char *parameters = g_strjoinv(" ", test->parameters);
    return g_strdup_printf("%s #%u", parameters, test->repeat);
}

static char *format_numbers(const LrPlannedTest *test)
{
    return g_strdup_printf("%s r%d n%d g%d t%u", test->name, test->ranks, test->nodes, test->gpus,
                           test->timeout);
}

static char *format_environment(const LrPlannedTest *test)
{
    return g_strjoinv(" ", test->environment);
}

static char *format_rerun_environment(const LrPlannedTest *test)
{
    return g_strjoinv(" ", test->rerun_environment);
}

static char *format_mpi_args(const LrPlannedTest *test)
{
    return g_strjoinv(",", test->mpi_args);
}

static char *format_command(const LrPlannedTest *test)
{
    g_autofree char *args = g_strjoinv(",", test->args);
    return g_strdup_printf("%s [%s] %s", test->binary, args, test->command_args ?: "-");
}

static char *format_kind(const LrPlannedTest *test)
{
    return g_strdup((const char *[]){"program", "gtest", "pytest"}[test->kind]);
}

static char *format_error_message(const LrPlannedTest *test)
{
    return g_strdup(test->error_message ?: "none");
}

static char *format_shared_keys(const LrPlannedTest *test)
{
    g_autoptr(json_t) both = json_pack("[O{sOsO}]", json_object_get(test->criteria, "hardware"),
                                       "image", json_object_get(test->kubernetes, "image"),
                                       "resources", json_object_get(test->kubernetes, "resources"));
    return json_dumps(both, JSON_COMPACT | JSON_SORT_KEYS);
}

#define PROFILES                                                                                   \
    "env_variables: {A: top, B: top, C: top, D: top, E: top}\n"                                    \
    "system_env_variables: {ib: {B: ib, C: ib, D: ib, E: ib}}\n"                                   \
    "test_configurations: {c: {env_variables: {C: c, D: c, E: c},\n"                               \
    "  tests: [{name: t, env_variables: {E: ''}}]}}\n"                                             \
    "test_suites: [{config: c, env_variables: {D: s, E: s}}]"

#define SUITES                                                                                     \
    "test_configurations: {c: {tests: [{name: t}]}}\n"                                             \
    "test_suites: [{name: 'Net::IB [5.1e]', config: c}, {name: 'Net: a', config: c, smoke: "       \
    "true},\n"                                                                                     \
    "  {name: Net, config: c}, {name: p1, config: c}, {name: off, config: c, enabled: false}]"

#define SWEEP                                                                                      \
    "test_configurations: {c: {tests: [{name: t, matrix: {env_variables: {A: [1, 2]}}},\n"         \
    "  {name: u}]}}\n" SUITE

static const Case cases[] = {
    {"earlier-parent-overrides-a-later-one",
     "test_configurations:\n"
     "  a: {timeout: 1, tests: [{name: t1, num_ranks: 2}, {name: t2}]}\n"
     "  b: {timeout: 2, num_gpus: 4, tests: [{name: t3}, {name: t1, num_ranks: 3, timeout: 9}]}\n"
     "  c: {extends: [a, b], tests: [{name: t4}]}\n" SUITE,
     format_numbers,
     "t3 r1 n1 g4 t1 | t1 r2 n1 g4 t9 | t2 r1 n1 g4 t1 | t4 r1 n1 g4 t1",
     {}},
    {"test-overrides-its-suite-overrides-its-configuration",
     "test_configurations: {c: {timeout: 1, num_gpus: 1, num_ranks: auto,\n"
     "  tests: [{name: t, timeout: 3.0}]}}\n"
     "test_suites: [{config: c, timeout: 2, num_gpus: 2}]",
     format_numbers,
     "t r-1 n1 g2 t3",
     {}},
    {"nodes-get-a-rank-each-and-the-probe-needs-no-gpu",
     "test_configurations: {c: {num_nodes: 3, tests: [{name: t}, {name: p, binary: "
     "linerate-probe}]}}\n" SUITE,
     format_numbers,
     "t r3 n3 g-1 t0 | p r3 n3 g0 t0",
     {}},
    {"variables-rank-by-level", PROFILES, format_environment, "A=top B=top C=c D=s E=", {}},
    {"profile-overrides-only-the-top-level",
     PROFILES,
     format_environment,
     "A=top B=ib C=c D=s E=",
     {.system = "ib"}},
    {"inherited-variables-keep-their-first-position",
     "test_configurations: {p: {env_variables: {A: p, B: p}},\n"
     "  c: {extends: p, env_variables: {C: $GIVEN, A: c}, tests: [{name: t}]}}\n" SUITE,
     format_environment,
     "A=c B=p C=given",
     {}},
    {"exported-variables-are-overridden-by-the-config",
     "mpi_export_env: 'GIVEN, ABSENT OTHER'\nenv_variables: {OTHER: config}\n"
     "test_configurations: {c: {tests: [{name: t}]}}\n" SUITE,
     format_environment,
     "GIVEN=given OTHER=config",
     {}},
    {"rerun-variables-accumulate",
     "test_configurations: {c: {rerun_env_variables: {A: c, B: c},\n"
     "  tests: [{name: t, rerun_env_variables: {B: t}}]}}\n" SUITE,
     format_rerun_environment,
     "A=c B=t",
     {}},
    {"merge-keys-are-overridden-by-own-keys",
     "env_variables: &top {A: 0x10, B: top}\n"
     "test_configurations: {c: {tests: [{name: t, env_variables: {B: own, <<: [*top, {C: "
     "1.10}]}}]}}\n" SUITE,
     format_environment,
     "A=0x10 B=own C=1.10",
     {}},
    {"mpi-args-append-and-lose-only-whole-repeats",
     "test_configurations:\n"
     "  g: {mpi_args: --tag-output}\n"
     "  p: {extends: g, mpi_args: [--mca, a, 1]}\n"
     "  c: {extends: p, mpi_args: [--mca, b, 1, --tag-output], tests: [{name: t, mpi_args: \"-x 'u "
     "v'\"}]}\n"
     "test_suites: [{config: c, mpi_args: -s $GIVEN}]",
     format_mpi_args,
     "--tag-output,--mca,a,1,--mca,b,1,-s,given,-x,u v",
     {}},
    {"arguments-accumulate",
     "test_configurations:\n"
     "  p: {args: [-v], command_args: \"-b 8\\n\"}\n"
     "  c: {extends: p, binary: x, args: [-v, $GIVEN], tests: [{name: t, args: [1], command_args: "
     "-e $E}]}\n" SUITE,
     format_command,
     "x [-v,$GIVEN,1] -b 8 -e $E",
     {}},
    {"benchmark-is-not-gtest",
     "test_configurations: {c: {tests: [{name: a}, {name: b, binary: /opt/all_reduce_perf},\n"
     "  {name: c, binary: osu_bw}, {name: d, binary: my_perf, is_gtest: true}, {name: e, "
     "is_pytest: true}]}}\n" SUITE,
     format_kind,
     "gtest | program | program | gtest | pytest",
     {}},
    {"unset-variable-is-named-only-where-it-is-needed",
     "paths: {test_binary_dir: $ABSENT/bin, mpi_path: '${NO_MPI}'}\n"
     "test_configurations: {c: {tests: [{name: a, binary: x}, {name: b, binary: /x},\n"
     "  {name: c, binary: /x, num_ranks: 2}]}}\n" SUITE,
     format_error_message,
     "c.yaml:1:9: paths.test_binary_dir: the variable ABSENT is not set | none | "
     "c.yaml:1:39: paths.mpi_path: the variable NO_MPI is not set",
     {}},
    {"hardware-and-kubernetes-merge-over-all-levels",
     "hardware: {gpu: h100, nics: 1}\nkubernetes: {image: top, resources: {a: 1}}\n"
     "test_configurations: {p: {hardware: {nic_gbps: 400}}, c: {extends: p, kubernetes: {image: "
     "c},\n"
     "  tests: [{name: t, hardware: {nics: 8}, kubernetes: {resources: {b: 2}}}]}}\n" SUITE,
     format_shared_keys,
     "[{\"gpu\":\"h100\",\"nic_gbps\":400,\"nics\":8},{\"image\":\"c\",\"resources\":{\"a\":1,"
     "\"b\":2}}]",
     {}},
    {"axes-combine-zip-and-exclude",
     "test_configurations: {c: {tests: [{name: t, matrix: {\n"
     "  env_variables: {A: [1, 2], B: [x, y], C: [p, q]}, zip: [[C, A]], exclude: [{A: 2, B: "
     "x}]}}]}}\n" SUITE,
     format_points,
     "A=1 B=x C=p #0 | A=1 B=y C=p #0 | A=2 B=y C=q #0",
     {}},
    {"axes-of-all-levels-combine-and-repeat",
     "test_configurations: {c: {matrix: {env_variables: {A: [1, 2], B: [0]}},\n"
     "  tests: [{name: t, matrix: {env_variables: {B: [x]}}}]}}\n"
     "test_suites: [{config: c, repeat: 2}]",
     format_points,
     "A=1 B=x #1 | A=1 B=x #2 | A=2 B=x #1 | A=2 B=x #2",
     {}},
    {"axis-overrides-the-test's-own-variable",
     "test_configurations: {c: {matrix: {env_variables: {A: [1, '']}},\n"
     "  tests: [{name: t, env_variables: {A: own, B: '<{A}>'}}]}}\n" SUITE,
     format_environment,
     "A=1 B=<1> | A= B=<>",
     {}},
    {"axes-set-counts",
     "test_configurations: {c: {tests: [{name: t, num_ranks: 9,\n"
     "  matrix: {parameters: {num_ranks: [4, auto], num_nodes: [2], num_gpus: [0]}}}]}}\n" SUITE,
     format_numbers,
     "t r4 n2 g0 t0 | t r-1 n2 g0 t0",
     {}},
    {"parameters-fill-placeholders",
     "test_configurations: {c: {tests: [{name: t, args: ['{d}'], command_args: '-d {d} ${d} {e} "
     "{{d}}',\n"
     "  matrix: {parameters: {binary: [a, b], d: [1.0]}}}]}}\n" SUITE,
     format_command,
     "a [1.0] -d 1.0 ${d} {e} {1.0} | b [1.0] -d 1.0 ${d} {e} {1.0}",
     {}},
    {"literal-name-selects-itself",
     SUITES,
     format_names,
     "Net::IB [5.1e]/t",
     {.suite_filter = "Net::IB [5.1e]"}},
    {"literal-names-join-with-colons",
     SUITES,
     format_names,
     "Net: a/t | p1/t",
     {.suite_filter = "Net: a:p1"}},
    {"literal-name-can-be-excluded",
     SUITES,
     format_names,
     "Net: a/t | Net/t",
     {.suite_filter = "-Net::IB [5.1e]:N*"}},
    {"brackets-are-text-where-that-fits",
     SUITES,
     format_names,
     "Net::IB [5.1e]/t",
     {.suite_filter = "*[5.1e]"}},
    {"brackets-are-otherwise-a-class",
     SUITES,
     format_names,
     "Net::IB [5.1e]/t | p1/t",
     {.suite_filter = "p[0-9]:Net::*"}},
    {"named-disabled-suite-runs", SUITES, format_names, "off/t", {.suite_filter = "off"}},
    {"wide-glob-enables-nothing", SUITES, format_names, "p1/t", {.suite_filter = "*:-Net*"}},
    {"smoke-keeps-smoke-suites", SUITES, format_names, "Net: a/t", {.smoke_only = true}},
    {"name-selects-all-its-points", SWEEP, format_points, "A=1 #0 | A=2 #0", {.test_filter = "t"}},
    {"title-selects-one-point", SWEEP, format_points, "A=2 #0", {.test_filter = "t A=2"}},
    {"stage-takes-a-configuration",
     SWEEP,
     format_names,
     "c/t | c/t | c/u",
     {.configurations = (const char *[]){"c", nullptr}}},
};

static LrPlan *build_plan(const char *name, const char *yaml, const LrPlanOptions *selection)
{

    g_autoptr(GError) error = nullptr;
    g_autoptr(LrConfig) config = lr_config_parse(name, yaml, strlen(yaml), &error);
    LrPlan *plan = config ? lr_plan_new(config, selection, &error) : nullptr;
    g_assert_no_error(error);
    return plan;
}

static void test_case(gconstpointer data)
{
    const Case *example = data;
    g_autoptr(LrPlan) plan = build_plan("c.yaml", example->yaml, &example->selection);
    g_autoptr(GString) shown = g_string_new(nullptr);
    LR_FOREACH (LrPlannedTest, test, plan->tests) {
        g_autofree char *text = example->show(test);
        g_string_append_printf(shown, "%s%s", test_index ? " | " : "", text);
    }
    g_assert_cmpstr(shown->str, ==, example->expected);
}

static void test_launcher_is_always_an_object()
{
    const char *forms[][2] = {
        {"launcher: srun\n" SWEEP, "{\"name\":\"srun\"}"},
        {"launcher: {hosts: ['n[1-2]', $GIVEN], partition: '${ABSENT:-}', srun_args: -a 'b "
         "c'}\n" SWEEP,
         "{\"hosts\":\"n[1-2],given\",\"srun_args\":[\"-a\",\"b c\"]}"},
    };
    for (guint i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_autoptr(LrPlan) plan = build_plan("c.yaml", forms[i][0], &(LrPlanOptions){});
        g_autofree char *text = json_dumps(plan->launcher, JSON_COMPACT);
        g_assert_cmpstr(text, ==, forms[i][1]);
    }
}

static void test_workdir_is_the_rccl_checkout_around_the_config()
{
    const char *yaml =
        "paths: {workdir: '${WORKDIR:-/else}', mpi_path: '${RCCL_TESTS_DIR:-/own}'}\n" SWEEP;
    g_autoptr(LrPlan) outside = build_plan("/c.yaml", yaml, &(LrPlanOptions){});
    g_assert_cmpstr(outside->workdir, ==, "/else");
    g_assert_cmpstr(outside->mpi_path, ==, "/own");
    g_assert_cmpstr(g_environ_getenv(outside->expansion_environment, "WORKDIR"), ==, "/else");
    g_assert_null(g_getenv("WORKDIR"));

    g_autofree char *checkout = g_dir_make_tmp(nullptr, nullptr);
    g_autofree char *sibling = g_canonicalize_filename("../rccl-tests", checkout);
    g_autofree char *runner = g_build_filename(checkout, "tools/scripts/test_runner", nullptr);
    g_autofree char *path = g_build_filename(runner, "c.yaml", nullptr);
    g_mkdir_with_parents(runner, 0700);
    g_autoptr(LrPlan) inside = build_plan(path, yaml, &(LrPlanOptions){});
    g_assert_cmpstr(inside->workdir, ==, checkout);
    g_assert_cmpstr(inside->mpi_path, ==, sibling);
    const LrPlannedTest *test = inside->tests->pdata[0];
    g_assert_cmpstr(g_environ_getenv(test->environment, "WORKDIR"), ==, checkout);
    for (; g_str_has_prefix(runner, checkout); *strrchr(runner, '/') = '\0')
        rmdir(runner);
}

int main(int argc, char **argv)
{
    g_unsetenv("WORKDIR");
    g_unsetenv("RCCL_TESTS_DIR");
    g_setenv("GIVEN", "given", true);
    g_setenv("OTHER", "caller", true);
    g_test_init(&argc, &argv, nullptr);
    for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_strconcat("/plan/", cases[i].name, nullptr);
        g_test_add_data_func(path, &cases[i], test_case);
    }
    g_test_add_func("/plan/launcher-is-always-an-object", test_launcher_is_always_an_object);
    g_test_add_func("/plan/workdir-is-the-rccl-checkout-around-the-config",
                    test_workdir_is_the_rccl_checkout_around_the_config);
    return g_test_run();
}
