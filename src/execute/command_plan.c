#include "execute/command_plan.h"

#include "execute/executable.h"
#include "execute/program_copy.h"
#include "execute/shell_arguments.h"
#include "launch/nccl_bootstrap.h"
#include "launch/rank_command.h"
#include "launch/setup_error.h"
#include "model/findings/execution.h"

// Ranks would overwrite each other's report, and gtest aborts on a host without the directory.
static const char report_from_rank_0[] =
    "[ " LR_RANK_EXPRESSION " = 0 ] && [ -w \"$LINERATE_ARTIFACTS\" ] && "
    "export GTEST_OUTPUT=json:$LINERATE_ARTIFACTS/gtest.json; ";

void lr_command_plan_free(LrCommandPlan *plan)
{
    g_ptr_array_unref(plan->commands);
    g_strfreev(plan->environment);
    g_strfreev(plan->copy_environment);
    g_strfreev(plan->mpi_args);
    g_free(plan->directory);
    g_free(plan->program);
    g_free(plan->gtest_path);
    g_free(plan->report_path);
    g_free(plan->setup_key);
    g_clear_pointer(&plan->blocker, lr_finding_free);
    g_free(plan);
}

// Only the first blocker is kept.
static void set_blocker(LrCommandPlan *plan, const LrFindingType *type, const LrValue *values)
{
    if (!plan->blocker)
        plan->blocker = lr_finding_new(type, values);
}

static void set_variable(LrCommandPlan *plan, const char *name, const char *value)
{
    plan->environment = g_environ_setenv(plan->environment, name, value, true);
}

static void set_variables(LrCommandPlan *plan, const void *assignments, bool overwrite)
{
    for (const char *const *entry = assignments; entry && *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        g_autofree char *name = g_strndup(*entry, equals - *entry);
        plan->environment = g_environ_setenv(plan->environment, name, equals + 1, overwrite);
    }
}

static void add_command(LrCommandPlan *plan, const char *const *argv)
{
    g_ptr_array_add(plan->commands, g_strdupv((GStrv)argv));
}

// The test's arguments that are bash text, with a leading space.
static char *build_shell_arguments(const LrPlannedTest *test)
{
    GString *text = g_string_new(nullptr);
    if (test->filter && test->kind == LR_KIND_GTEST)
        g_string_append_printf(text, " --gtest_filter=%s", test->filter);
    if (test->command_args)
        g_string_append_printf(text, " %s", test->command_args);
    return g_string_free(text, false);
}

static void add_test_command(LrCommandPlan *plan, const char *program)
{
    const LrPlannedTest *test = plan->options.request->test;
    g_autofree char *text = build_shell_arguments(test);
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_auto(GStrv) parsed = nullptr;
    if (lr_shell_arguments_need_shell(text)) {
        g_autofree char *body = lr_shell_arguments_build_script(text);
        // The launcher's own check would only find bash.
        g_autofree char *script = g_strconcat(LR_PROGRAM_CHECK("$0", ""), body, nullptr);
        g_strv_builder_addv(argv, (const char *[]){"bash", "-c", script, nullptr});
    } else if (text[strspn(text, " \t")] && !g_shell_parse_argv(text, nullptr, &parsed, nullptr)) {
        set_blocker(plan, LR_FINDING(unclosed_quote),
                    LR_VALUES(LR_TEXT("key", "command_args"), LR_TEXT("arguments", text + 1)));
    }
    plan->program = g_strdup(program);
    g_strv_builder_add(argv, program);
    if (test->filter && test->kind != LR_KIND_GTEST)
        g_strv_builder_add(argv, test->filter);
    if (test->args)
        g_strv_builder_addv(argv, (const char **)test->args);
    if (parsed)
        g_strv_builder_addv(argv, (const char **)parsed);
    g_ptr_array_add(plan->commands, g_strv_builder_end(argv));
}

static const char *select_working_directory(const LrRunnerOptions *options)
{
    // A dry run precedes the build that creates the directory.
    for (char **each = options->defaults.working_directories; each && *each; each++)
        if (options->options->dry_run || g_file_test(*each, G_FILE_TEST_IS_DIR))
            return *each;
    return options->plan->workdir;
}

static void add_program_copy(LrCommandPlan *plan)
{
    g_auto(GStrv) variables = lr_program_copy_encode(plan->program);
    GStrv command = plan->commands->pdata[0];
    // A command that needs a shell is left to find the program itself.
    if (!variables || !g_str_equal(command[0], plan->program))
        return;
    g_autoptr(GStrvBuilder) environment = g_strv_builder_new(), argv = g_strv_builder_new();
    g_strv_builder_addv(environment, (const char **)plan->environment);
    g_strv_builder_addv(environment, (const char **)variables);
    plan->copy_environment = g_strv_builder_end(environment);
    g_strv_builder_add_many(argv, "bash", "-c", lr_program_copy_script, nullptr);
    g_strv_builder_addv(argv, (const char **)command);
    plan->commands->pdata[0] = g_strv_builder_end(argv);
    g_strfreev(command);
}

static void plan_host_program(LrCommandPlan *plan)
{
    const LrPlannedTest *test = plan->options.request->test;
    const LrRunnerOptions *options = plan->options.resources->options;
    bool found;
    g_autofree char *program = lr_executable_find(test, options, &found);
    bool is_missing = !found && !(options->options->dry_run && options->defaults.will_build);
    if (is_missing && test->skip_if_missing)
        set_blocker(plan, LR_FINDING(optional_program_not_found),
                    LR_VALUES(LR_TEXT("path", program)));
    // A login node need not have the programs of its hosts.
    else if (is_missing && plan->layout.is_local)
        set_blocker(
            plan, LR_FINDING(program_not_found),
            LR_VALUES(LR_TEXT("path", program),
                      LR_TEXT("advice", g_str_equal(test->binary, LR_TOOL_PROBE) ? LR_PROBE_ADVICE
                                                                                 : nullptr)));
    add_test_command(plan, program);
    plan->directory = g_strdup(select_working_directory(options));
    if (found && plan->options.request->copies_program)
        add_program_copy(plan);

    if (test->kind != LR_KIND_GTEST)
        return;
    // A variable requests the report, because it is harmless to a program that is not a gtest.
    plan->gtest_path = g_steal_pointer(&program);
    plan->report_path = g_build_filename(plan->options.artifacts_directory, "gtest.json", nullptr);
    g_autofree char *output = g_strconcat("json:", plan->report_path, nullptr);
    if (plan->layout.uses_launcher)
        plan->prelude = report_from_rank_0;
    else
        set_variable(plan, "GTEST_OUTPUT", output);
}

// The program is in a container image, so the local file system says nothing about it.
static void plan_image_program(LrCommandPlan *plan)
{
    const LrPlannedTest *test = plan->options.request->test;
    g_autofree char *program = test->binary_dir && !g_path_is_absolute(test->binary)
                                   ? g_build_filename(test->binary_dir, test->binary, nullptr)
                                   : g_strdup(test->binary);
    add_test_command(plan, program);
}

static void plan_container(LrCommandPlan *plan)
{
    const LrContainer *container = plan->options.request->test->container;
    const char *reason = lr_image_cache_resolve(plan->options.images, container, &plan->container);
    if (reason)
        set_blocker(plan, LR_FINDING(image_unavailable),
                    LR_VALUES(LR_TEXT("image", container->image), LR_TEXT("reason", reason)));
    if (!plan->options.resources->cluster_type->runs_in_pods)
        plan->directory = g_strdup(plan->options.resources->options->plan->workdir);
    plan_image_program(plan);
}

// Returns the interpreter.
static char *plan_python_setup(LrCommandPlan *plan, const LrPlannedTest *test)
{
    const char *venv_dir = test->setup_venv && test->venv_dir ? test->venv_dir : "venv";
    g_autofree char *venv = g_canonicalize_filename(venv_dir, plan->directory);
    g_autofree char *venv_python = g_build_filename(venv, "bin", "python", nullptr);
    const char *python = test->python ?: "python3";
    if (!test->setup_venv) {
        bool uses_venv = !test->python && g_file_test(venv_python, G_FILE_TEST_EXISTS);
        return g_strdup(uses_venv ? venv_python : python);
    }

    g_autofree char *requirements =
        g_canonicalize_filename(test->requirements ?: "requirements.txt", plan->directory);
    if (!g_file_test(requirements, G_FILE_TEST_IS_REGULAR))
        set_blocker(plan, LR_FINDING(requirements_not_found),
                    LR_VALUES(LR_TEXT("path", requirements)));
    // venv writes this script last, so an environment whose creation was interrupted is recreated.
    g_autofree char *activate = g_build_filename(venv, "bin", "activate", nullptr);
    if (!g_file_test(activate, G_FILE_TEST_EXISTS))
        add_command(plan, LR_STRV(python, "-m", "venv", venv));
    add_command(plan, LR_STRV(venv_python, "-m", "pip", "install", "-r", requirements));
    plan->setup_key = g_strjoin("\n", venv, requirements, nullptr);
    return g_steal_pointer(&venv_python);
}

static void plan_pytest(LrCommandPlan *plan)
{
    const LrPlannedTest *test = plan->options.request->test;
    const LrRunnerOptions *options = plan->options.resources->options;
    if (plan->options.request->hosts)
        set_blocker(plan, LR_FINDING(pytest_on_remote_host), nullptr);
    if (!test->test_dir)
        set_blocker(plan, LR_FINDING(pytest_without_directory), nullptr);
    plan->directory = g_canonicalize_filename(test->test_dir ?: ".", options->plan->workdir);
    if (!g_file_test(plan->directory, G_FILE_TEST_IS_DIR))
        set_blocker(plan, LR_FINDING(test_directory_not_found),
                    LR_VALUES(LR_TEXT("path", plan->directory)));
    set_variables(plan, options->defaults.pytest_environment, false);

    plan->report_path = g_build_filename(plan->options.artifacts_directory, "pytest.xml", nullptr);
    g_autofree char *python = plan_python_setup(plan, test);
    g_autofree char *junit = g_strconcat("--junitxml=", plan->report_path, nullptr);
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_strv_builder_addv(argv, (const char *[]){python, "-m", "pytest", "-v", "-p",
                                               "no:cacheprovider", junit, nullptr});
    g_auto(GStrv) parsed = nullptr;
    if (test->filter && *test->filter != '-')
        g_strv_builder_addv(argv, (const char *[]){"-k", test->filter, nullptr});
    else if (test->filter && g_shell_parse_argv(test->filter, nullptr, &parsed, nullptr))
        g_strv_builder_addv(argv, (const char **)parsed);
    else if (test->filter)
        set_blocker(plan, LR_FINDING(unclosed_quote),
                    LR_VALUES(LR_TEXT("key", "test_filter"), LR_TEXT("arguments", test->filter)));
    g_ptr_array_add(plan->commands, g_strv_builder_end(argv));
}

static void add_host_variables(LrCommandPlan *plan)
{
    const LrTestDefaults *defaults = &plan->options.resources->options->defaults;
    if (defaults->extend_environment)
        plan->environment = defaults->extend_environment(
            defaults->data, plan->options.output_directory, plan->environment);
    set_variable(plan, "LINERATE_ARTIFACTS", plan->options.artifacts_directory);
}

// Whether the ranks must inspect the program on their nodes, because it may have no MPI.
static bool needs_bootstrap_port(const LrCommandPlan *plan, bool is_in_image)
{
    if (plan->layout.rank_count == 1)
        return false;
    if (plan->options.resources->cluster_type->lacks_mpi)
        return true;
    if (lr_executable_classify(plan->options.request->test) != LR_PROGRAM_GPU_BENCHMARK)
        return false;
    LrBinaryKind kind = is_in_image ? LR_BINARY_UNKNOWN : lr_binary_inspect(plan->program);
    return kind != LR_BINARY_WITH_MPI && kind != LR_BINARY_SCRIPT;
}

static void check_shortage(LrCommandPlan *plan)
{
    const LrCapacity *capacity = &plan->options.resources->capacity;
    LrShortageKind kind = plan->layout.shortage.kind;
    if (kind == LR_SHORTAGE_NONE)
        return;
    bool needs_hosts =
        kind == LR_SHORTAGE_NODES && capacity->host_count == 0 && !capacity->is_scheduled;
    set_blocker(plan,
                kind == LR_SHORTAGE_GPUS ? LR_FINDING(too_few_gpus) : LR_FINDING(too_few_nodes),
                LR_VALUES(LR_INTEGER("expected", plan->layout.shortage.required),
                          LR_INTEGER("measured", plan->layout.shortage.available),
                          LR_TEXT("flag", needs_hosts ? "--hosts" : nullptr)));
}

LrCommandPlan *lr_command_plan_new(const LrCommandPlanOptions *options)
{
    const LrTestRequest *request = options->request;
    const LrPlannedTest *test = request->test;
    const LrRunResources *resources = options->resources;
    LrCommandPlan *plan = g_new0(LrCommandPlan, 1);
    plan->options = *options;
    plan->commands = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    plan->layout = lr_rank_layout_compute(&resources->capacity, test, request->hosts);
    plan->mpi_args = lr_run_resources_build_mpi_args(resources, test);
    plan->environment = test->environment ? g_strdupv(test->environment) : g_new0(char *, 1);
    set_variables(plan, request->environment, true);
    set_variables(plan, options->is_rerun ? test->rerun_environment : nullptr, true);
    if (request->skip_reason)
        set_blocker(plan, LR_FINDING(test_skipped),
                    LR_VALUES(LR_TEXT("reason", request->skip_reason)));

    if (test->kind == LR_KIND_PYTEST) {
        add_host_variables(plan);
        plan_pytest(plan);
    } else if (test->container) {
        plan_container(plan);
    } else if (!plan->layout.is_local && resources->cluster_type->runs_in_pods) {
        plan_image_program(plan);
    } else {
        add_host_variables(plan);
        plan_host_program(plan);
    }
    plan->needs_bootstrap_port =
        needs_bootstrap_port(plan, test->container || resources->cluster_type->runs_in_pods);
    check_shortage(plan);
    return plan;
}

LrJob lr_command_plan_build_job(const LrCommandPlan *plan, guint command_index,
                                guint bootstrap_port)
{
    const LrTestRequest *request = plan->options.request;
    const LrRunResources *resources = plan->options.resources;
    const LrRankLayout *layout = &plan->layout;
    bool is_test = command_index + 1 == plan->commands->len;
    return (LrJob){
        .name = request->test->name,
        .argv = plan->commands->pdata[command_index],
        .program = plan->program,
        .bootstrap_port = plan->needs_bootstrap_port ? bootstrap_port : 0,
        .prelude = plan->prelude,
        .environment = (const char *const *)(plan->copy_environment ?: plan->environment),
        .directory = plan->directory,
        .hosts = layout->uses_launcher ? request->hosts : nullptr,
        .node_count = layout->node_count,
        .rank_count = layout->rank_count,
        .ranks_per_node = layout->ranks_per_node,
        .gpus_per_node = layout->gpus_per_node,
        .mpi_args = (const char *const *)plan->mpi_args,
        .container = plan->container.image ? &plan->container : nullptr,
        .kubernetes = request->test->kubernetes,
        .timeout_seconds = is_test ? request->test->timeout : 0,
        .abort_marker = request->abort_marker,
        .log_limit_bytes = resources->log_limit_bytes,
        .secrets = resources->options->secrets,
    };
}

LrLauncher *lr_command_plan_get_launcher(const LrCommandPlan *plan)
{
    const LrRunResources *resources = plan->options.resources;
    return plan->layout.uses_launcher ? resources->cluster_launcher : resources->local_launcher;
}

char *lr_command_plan_describe(const LrCommandPlan *plan, guint bootstrap_port)
{
    GString *text = g_string_new(nullptr);
    if (plan->blocker)
        g_string_append_printf(text, "  would %s: %s\n",
                               plan->blocker->severity == LR_SEVERITY_FAILURE ? "fail"
                                                                              : "be skipped",
                               plan->blocker->text);
    if (plan->directory)
        g_string_append_printf(text, "  in: %s\n", plan->directory);
    const LrContainer *container = plan->options.request->test->container;
    if (container)
        g_string_append_printf(text, "  container: %s\n", container->image);
    for (char **entry = plan->environment; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (equals[1])
            g_string_append_printf(text, "  env: %s\n", *entry);
        else
            g_string_append_printf(text, "  unset: %.*s\n", (int)(equals - *entry), *entry);
    }
    const char *plan_error = plan->options.request->test->error_message;
    if (plan_error)
        g_string_append_printf(text, "  would stop the run: %s\n", plan_error);
    LrLauncher *launcher = lr_command_plan_get_launcher(plan);
    for (guint i = 0; launcher && i < plan->commands->len; i++) {
        LrJob job = lr_command_plan_build_job(plan, i, bootstrap_port);
        g_autofree char *command = launcher->type->describe(launcher, &job);
        g_string_append_printf(text, "  command: %s\n", command);
    }
    return g_string_free(text, false);
}
