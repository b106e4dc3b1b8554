#include "compat/import/import.h"

#include "compat/import/cloudai.h"
#include "compat/import/cvs.h"
#include "compat/import/import_amd.h"
#include "config/plan.h"
#include "document/loader.h"
#include "util/json_access.h"

constexpr guint MAX_DOCUMENTS = 4096;

// In import order: a document may depend on those of an earlier kind, wherever they were listed.
typedef struct {
    bool (*recognizes)(json_t *document);
    void (*import)(LrImporter *importer, json_t *document);
} DocumentKind;

static bool is_kubernetes_object(json_t *document)
{
    return lr_json_get_string(document, "kind") != nullptr;
}

static void omit_kubernetes_object(LrImporter *importer, json_t *document)
{
    const char *name = lr_json_get_string(json_object_get(document, "metadata"), "name");
    lr_importer_add_note(importer, "omitted the %s %s", lr_json_get_string(document, "kind"),
                         name ?: "without a name");
}

static void omit_cvs_install_config(LrImporter *importer, [[maybe_unused]] json_t *document)
{
    lr_importer_add_note(importer, "omitted rccl_install: it describes a build, not a test");
}

static bool is_cvs_install_config(json_t *document)
{
    return json_object_get(document, "rccl_install") != nullptr;
}

static const DocumentKind document_kinds[] = {
    {lr_cvs_is_cluster, lr_cvs_import_cluster},
    {lr_cvs_is_rccl_config, lr_cvs_import_rccl},
    {is_cvs_install_config, omit_cvs_install_config},
    {lr_import_amd_recognizes, lr_import_amd},
    {is_kubernetes_object, omit_kubernetes_object},
    // CloudAI's files refer to each other, so lr_cloudai_import() takes them together.
    {lr_cloudai_recognizes, nullptr},
};

static const DocumentKind *find_document_kind(json_t *document)
{
    for (guint i = 0; i < G_N_ELEMENTS(document_kinds); i++)
        if (document_kinds[i].recognizes(document))
            return &document_kinds[i];
    return nullptr;
}

static void source_free(gpointer source)
{
    json_decref(((LrImportSource *)source)->document);
    g_free(source);
}

// A file is one document, a multi-document YAML stream, or a Kubernetes List.
static bool load_sources(const char *path, GPtrArray *sources, GError **error)
{
    g_autoptr(json_t) root = lr_document_load_foreign(path, error);
    if (!root)
        return false;
    json_t *list = json_is_array(root) ? root : json_object_get(root, "items");
    g_autoptr(json_t) documents =
        json_array_size(list) ? json_incref(list) : json_pack("[O]", root);
    LR_FOREACH_ITEM (document, documents) {
        if (!find_document_kind(document))
            return lr_fail(error,
                           "%s: not a CVS RCCL config or cluster file, a CloudAI system, test or "
                           "scenario, or a ConfigMap of AMD's cluster validation",
                           path);
        if (sources->len == MAX_DOCUMENTS)
            return lr_fail(error, "%s: more documents than the limit of %u", path, MAX_DOCUMENTS);
        LrImportSource source = {path, json_incref(document)};
        g_ptr_array_add(sources, g_memdup2(&source, sizeof source));
    }
    return true;
}

static void import_sources(LrImporter *importer, const GPtrArray *sources)
{
    for (guint i = 0; i < G_N_ELEMENTS(document_kinds); i++) {
        const DocumentKind *kind = &document_kinds[i];
        LR_FOREACH (LrImportSource, source, sources) {
            importer->path = source->path;
            if (kind->import && find_document_kind(source->document) == kind)
                kind->import(importer, source->document);
        }
    }
    lr_cloudai_import(importer, sources);
}

static char *format_checked_config(json_t *config, GError **error)
{
    g_autofree char *text = json_dumps(config, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    g_autoptr(LrConfig) checked = lr_config_parse("imported.json", text, strlen(text), error);
    g_autoptr(LrPlan) plan =
        checked ? lr_plan_new(checked, &(LrPlanOptions){.check_only = true}, error) : nullptr;
    if (!plan)
        g_prefix_error(error, "the imported values do not form a valid config:\n");
    return plan ? g_steal_pointer(&text) : nullptr;
}

char *lr_import_configs(const char *const *paths, GPtrArray *notes, guint *lost_threshold_count,
                        GError **error)
{
    g_autoptr(GPtrArray) sources = g_ptr_array_new_with_free_func(source_free);
    for (const char *const *path = paths; *path; path++)
        if (!load_sources(*path, sources, error))
            return nullptr;
    g_autoptr(json_t) config = json_object();
    g_autoptr(LrSecrets) secrets = lr_secrets_new();
    LrImporter importer = {.config = config, .notes = notes, .secrets = secrets};
    import_sources(&importer, sources);
    *lost_threshold_count = importer.lost_threshold_count;
    if (importer.error) {
        g_propagate_error(error, importer.error);
        return nullptr;
    }
    if (!json_object_size(config)) {
        lr_fail(error, "the files contain no supported test and no hosts");
        return nullptr;
    }
    // Hosts alone are enough for the built-in stages of `validate`.
    if (!json_object_get(config, "test_suites"))
        lr_json_get_or_add_object(config, "validation");
    return format_checked_config(config, error);
}
