#include "compat/import/cloudai.h"

#include "compat/import/cloudai_test.h"
#include "document/loader.h"
#include "util/argv.h"
#include "util/json_access.h"

constexpr guint MAX_TESTS = 4096;

typedef struct {
    LrImporter *importer;
    const GPtrArray *sources; // LrImportSource
    const LrImportSource *system;
    json_t *config;
    json_t *hosts; // those of the first test; null before it
    json_t *definitions_by_path;
    guint test_count;
    gsize definition_bytes; // of all resolved tests, as JSON
    bool hosts_differ;
    bool has_targets;
} CloudaiImport;

static bool is_system(json_t *document)
{
    return lr_json_get_string(document, "scheduler") != nullptr;
}

static bool is_test_definition(json_t *document)
{
    return lr_json_get_string(document, "test_template_name") != nullptr;
}

static bool is_scenario(json_t *document)
{
    return json_is_array(json_object_get(document, "Tests"));
}

bool lr_cloudai_recognizes(json_t *document)
{
    return is_system(document) || is_test_definition(document) || is_scenario(document);
}

static void report_unhandled_keys(LrImporter *importer, json_t *document,
                                  const char *const *handled_keys)
{
    const char *key;
    json_t *value;
    json_object_foreach (document, key, value)
        if (!g_strv_contains(handled_keys, key))
            lr_importer_omit_key(importer, key, "linerate has no such setting");
}

static json_t *build_slurm_launcher(json_t *system)
{
    g_autoptr(json_t) srun_args = json_array();
    for (const char *const *key = LR_STRV("account", "distribution"); *key; key++) {
        g_autofree char *value = lr_shell_quote(lr_json_get_string(system, *key) ?: "");
        if (json_object_get(system, *key))
            json_array_append_new(srun_args, json_sprintf("--%s=%s", *key, value));
    }
    // srun allocates its own nodes, so it takes the options that CloudAI gives to sbatch.
    json_array_extend(srun_args, json_object_get(system, "extra_sbatch_args"));
    json_array_append(srun_args, json_object_get(system, "extra_srun_args"));
    return json_pack("{ss sO* ss sO*}", "name", "srun", "partition",
                     json_object_get(system, "default_partition"), "slurm_mpi",
                     lr_json_get_string(system, "mpi") ?: "pmix", "srun_args",
                     json_array_size(srun_args) ? srun_args : nullptr);
}

static void import_system(CloudaiImport *import)
{
    LrImporter *importer = import->importer;
    json_t *system = import->system->document, *config = import->config, *value;
    importer->path = import->system->path;
    const char *scheduler = lr_json_get_string(system, "scheduler"), *name;
    if (g_str_equal(scheduler, "slurm"))
        json_object_set_new(config, "launcher", build_slurm_launcher(system));
    else if (g_str_equal(scheduler, "standalone"))
        json_object_set_new(config, "launcher", json_pack("{ss}", "name", "mpirun"));
    else if (g_str_equal(scheduler, "kubernetes"))
        json_object_update_new(config, json_pack("{s{ss} s{sO*}}", "launcher", "name", "kubernetes",
                                                 "kubernetes", "namespace",
                                                 json_object_get(system, "default_namespace")));
    else
        lr_importer_add_note(importer, "omitted the scheduler %s: pass --launcher", scheduler);

    json_object_foreach (json_object_get(system, "global_env_vars"), name, value) {
        g_autofree char *text = lr_json_format_scalar(value);
        lr_importer_set_variable(importer, lr_json_get_or_add_object(config, "env_variables"), name,
                                 text ?: "");
    }
    json_object_set(config, "sol", json_object_get(system, "sol"));
    import->has_targets = json_object_get(system, "sol") != nullptr;
    report_unhandled_keys(importer, system,
                          LR_STRV("name", "scheduler", "install_path", "output_path",
                                  "monitor_interval", "default_partition", "mpi", "account",
                                  "distribution", "extra_srun_args", "extra_sbatch_args",
                                  "gpus_per_node", "ntasks_per_node", "default_namespace",
                                  "global_env_vars", "sol"));
}

// Returns the length of the longest directory path that contains both files.
static gsize measure_common_directory(const char *first_path, const char *second_path)
{
    g_autofree char *first = g_canonicalize_filename(first_path, nullptr);
    g_autofree char *second = g_canonicalize_filename(second_path, nullptr);
    gsize length = 0;
    for (gsize i = 0; first[i] && first[i] == second[i]; i++)
        if (first[i] == '/')
            length = i;
    return length;
}

// CloudAI's own directories reuse test names, so the file nearest to the scenario wins.
static json_t *find_test_definition(const CloudaiImport *import, const char *name)
{
    LrImporter *importer = import->importer;
    const LrImportSource *nearest = nullptr, *ambiguous = nullptr;
    gsize nearest_length = 0;
    LR_FOREACH (LrImportSource, source, import->sources) {
        if (!is_test_definition(source->document) ||
            g_strcmp0(lr_json_get_string(source->document, "name"), name) != 0)
            continue;
        gsize length = measure_common_directory(source->path, importer->path);
        if (!nearest || length > nearest_length) {
            nearest = source;
            nearest_length = length;
            ambiguous = nullptr;
        } else if (length == nearest_length && !json_equal(source->document, nearest->document)) {
            ambiguous = source;
        }
    }
    if (!nearest)
        lr_importer_fail(importer, "no file defines the test '%s': pass its TOML file too", name);
    else if (ambiguous)
        lr_importer_fail(importer, "both %s and %s define the test '%s'", nearest->path,
                         ambiguous->path, name);
    return nearest ? json_deep_copy(nearest->document) : nullptr;
}

static json_t *load_test_definition(const CloudaiImport *import, const char *relative_path)
{
    LrImporter *importer = import->importer;
    g_autofree char *scenario_path = g_canonicalize_filename(importer->path, nullptr);
    g_autofree char *directory = g_path_get_dirname(scenario_path);
    g_autofree char *path = g_canonicalize_filename(relative_path, directory);
    g_autoptr(GError) error = nullptr;
    if (!json_object_get(import->definitions_by_path, path))
        json_object_set_new_nocheck(import->definitions_by_path, path,
                                    lr_document_load_foreign(path, &error));
    if (error)
        lr_importer_fail(importer, "%s", error->message);
    return json_deep_copy(json_object_get(import->definitions_by_path, path));
}

// Returns `entry` merged over the test file that it names; null on error.
static json_t *resolve_definition(const CloudaiImport *import, json_t *entry)
{
    const char *name = lr_json_get_string(entry, "test_name");
    const char *path = lr_json_get_string(entry, "path");
    g_autoptr(json_t) definition = name   ? find_test_definition(import, name)
                                   : path ? load_test_definition(import, path)
                                          : json_object();
    json_object_update_recursive(definition, entry);
    if (lr_json_get_string(definition, "id") && is_test_definition(definition))
        return g_steal_pointer(&definition);
    lr_importer_fail(import->importer,
                     "each [[Tests]] entry needs an id, and one of test_name, path and "
                     "test_template_name");
    return nullptr;
}

static bool has_concurrent_dependency(json_t *entry)
{
    LR_FOREACH_ITEM (dependency, json_object_get(entry, "dependencies"))
        if (g_strcmp0(lr_json_get_string(dependency, "type"), "start_post_comp") != 0)
            return true;
    return false;
}

// Each test copies its definition, so a small scenario can multiply a large file.
static bool check_limits(CloudaiImport *import, json_t *definition)
{
    import->definition_bytes += json_dumpb(definition, nullptr, 0, JSON_COMPACT);
    if (++import->test_count > MAX_TESTS)
        lr_importer_fail(import->importer, "more tests than the limit of %u", MAX_TESTS);
    if (import->definition_bytes > (gsize)LR_DOCUMENT_MAX_MIB << 20)
        lr_importer_fail(import->importer, "the tests' definitions exceed the limit of %d MiB",
                         LR_DOCUMENT_MAX_MIB);
    return !import->importer->error;
}

static json_t *import_tests(CloudaiImport *import, json_t *entries)
{
    json_t *tests = json_array(), *system = import->system ? import->system->document : nullptr;
    bool has_overlap = false;
    LR_FOREACH_ITEM (entry, entries) {
        g_autoptr(json_t) definition = resolve_definition(import, entry);
        g_autoptr(json_t) hosts = json_array();
        if (!definition || !check_limits(import, definition))
            break;
        json_t *test = lr_cloudai_build_test(import->importer, definition, system, hosts);
        if (!test)
            continue;
        json_array_append_new(tests, test);
        has_overlap = has_overlap || has_concurrent_dependency(entry);
        import->has_targets = import->has_targets || json_object_get(test, "sol");
        if (!import->hosts)
            import->hosts = json_incref(hosts);
        import->hosts_differ = import->hosts_differ || !json_equal(hosts, import->hosts);
    }
    if (has_overlap)
        lr_importer_add_note(
            import->importer,
            "omitted the dependencies start_post_init and end_post_comp: tests run "
            "in order, each to completion");
    return tests;
}

static void import_scenario(CloudaiImport *import, const LrImportSource *source)
{
    LrImporter *importer = import->importer;
    importer->path = source->path;
    json_t *scenario = source->document;
    g_autoptr(json_t) tests = import_tests(import, json_object_get(scenario, "Tests"));
    if (!json_array_size(tests)) {
        if (json_object_get(scenario, "sol"))
            lr_importer_omit_key(importer, "sol", "the scenario has no supported workload");
        return;
    }
    json_t *configurations = lr_json_get_or_add_object(import->config, "test_configurations");
    const char *declared_name = lr_json_get_string(scenario, "name") ?: "scenario";
    g_autoptr(GString) name = g_string_new(declared_name);
    for (guint number = 2; json_object_get(configurations, name->str); number++)
        g_string_printf(name, "%s_%u", declared_name, number);
    json_t *system = import->system ? import->system->document : nullptr;
    json_t *targets = json_object_get(scenario, "sol");
    json_object_set_new(configurations, name->str,
                        json_pack("{sb sO* sO* sO}", "is_gtest", false, "num_gpus",
                                  json_object_get(system, "gpus_per_node"), "sol", targets, "tests",
                                  tests));
    json_array_append_new(lr_json_get_or_add_array(import->config, "test_suites"),
                          json_pack("{ss}", "config", name->str));
    import->has_targets = import->has_targets || targets;

    for (const char *const *hook = LR_STRV("pre_test", "post_test"); *hook; hook++)
        if (json_object_get(scenario, *hook))
            lr_importer_omit_key(importer, *hook,
                                 "pass the hook's scenario file too, to run it once as a suite");
    report_unhandled_keys(importer, scenario,
                          LR_STRV("name", "Tests", "sol", "pre_test", "post_test"));
}

static void finish_import(CloudaiImport *import)
{
    LrImporter *importer = import->importer;
    if (import->hosts_differ)
        lr_importer_add_note(importer, "omitted the names in nodes, which differ between tests: "
                                       "pass --hosts");
    else if (json_array_size(import->hosts))
        json_object_set(lr_json_get_or_add_object(import->config, "launcher"), "hosts",
                        import->hosts);
    if (!import->system)
        lr_importer_add_note(importer, "no system file: NCCL and OSU tests run one rank per GPU");
    if (import->has_targets)
        lr_importer_add_note(importer, "CloudAI only reports SOL targets; linerate fails a test "
                                       "below 80%% of one, unless --min-attainment is 0");
    lr_importer_merge_config(importer, import->config);
}

void lr_cloudai_import(LrImporter *importer, const GPtrArray *sources)
{
    g_autoptr(json_t) config = json_object(), definitions = json_object();
    CloudaiImport import = {.importer = importer,
                            .sources = sources,
                            .config = config,
                            .definitions_by_path = definitions};
    bool has_scenario = false, has_cloudai_file = false;
    LR_FOREACH (LrImportSource, source, sources) {
        if (!lr_cloudai_recognizes(source->document))
            continue;
        importer->path = source->path;
        has_cloudai_file = true;
        has_scenario = has_scenario || is_scenario(source->document);
        if (is_system(source->document) && import.system)
            lr_importer_fail(importer, "only one system file can be imported, and %s is another",
                             import.system->path);
        if (is_system(source->document))
            import.system = source;
    }
    if (has_cloudai_file && !has_scenario)
        lr_importer_fail(importer, "pass a CloudAI scenario file, with [[Tests]], too");
    if (!has_scenario)
        return;
    if (import.system)
        import_system(&import);
    LR_FOREACH (LrImportSource, source, sources)
        if (is_scenario(source->document) && !importer->error)
            import_scenario(&import, source);
    if (json_object_get(config, "test_suites"))
        finish_import(&import);
    json_decref(import.hosts);
}
