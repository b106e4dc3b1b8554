#include "inventory/checks/checks.h"

#include "util/hostlist.h"

constexpr int MAX_VALUE_COUNT = 12;

typedef struct {
    const LrFindingType *type;
    LrFinding *finding; // its first value is an empty "hosts"
    GPtrArray *hosts;
} SharedFinding;

struct LrSharedFindings {
    GPtrArray *entries;     // SharedFinding, in order of first occurrence
    GHashTable *by_finding; // LrFinding -> SharedFinding
};

// Copies `values` into `buffer` from index `count` on.
static const LrValue *append_values(LrValue buffer[MAX_VALUE_COUNT], guint count,
                                    const LrValue *values)
{
    for (; values && values->name; values++) {
        g_assert(count + 1 < MAX_VALUE_COUNT);
        buffer[count++] = *values;
    }
    return buffer;
}

static void shared_finding_free(SharedFinding *entry)
{
    lr_finding_free(entry->finding);
    g_ptr_array_unref(entry->hosts);
    g_free(entry);
}

LrSharedFindings *lr_shared_findings_new()
{
    LrSharedFindings *shared = g_new(LrSharedFindings, 1);
    shared->entries = g_ptr_array_new_with_free_func((GDestroyNotify)shared_finding_free);
    shared->by_finding = g_hash_table_new(lr_finding_hash, lr_finding_equal);
    return shared;
}

void lr_shared_findings_free(LrSharedFindings *shared)
{
    g_hash_table_unref(shared->by_finding);
    g_ptr_array_unref(shared->entries);
    g_free(shared);
}

void lr_shared_findings_add(LrSharedFindings *shared, const LrNodeInventory *node,
                            const LrFindingType *type, const LrValue *values)
{
    LrValue buffer[MAX_VALUE_COUNT] = {LR_TEXT("hosts", "")};
    g_autoptr(LrFinding) finding = lr_finding_new(type, append_values(buffer, 1, values));
    SharedFinding *entry = g_hash_table_lookup(shared->by_finding, finding);
    if (!entry) {
        entry = g_new(SharedFinding, 1);
        *entry = (SharedFinding){type, g_steal_pointer(&finding), g_ptr_array_new()};
        g_ptr_array_add(shared->entries, entry);
        g_hash_table_insert(shared->by_finding, entry->finding, entry);
    }
    if (!entry->hosts->len || entry->hosts->pdata[entry->hosts->len - 1] != node->name)
        g_ptr_array_add(entry->hosts, (gpointer)node->name);
}

void lr_shared_findings_append(const LrSharedFindings *shared, GPtrArray *findings)
{
    LR_FOREACH (SharedFinding, entry, shared->entries) {
        g_autofree const char **hosts = g_new0(const char *, entry->hosts->len + 1);
        memcpy(hosts, entry->hosts->pdata, entry->hosts->len * sizeof *hosts);
        g_autofree char *list = lr_hostlist_compress(hosts);
        LrValue buffer[MAX_VALUE_COUNT] = {LR_TEXT("hosts", list)};
        lr_findings_add(findings, entry->type,
                        append_values(buffer, 1, entry->finding->values + 1));
    }
}

LrFinding *lr_node_add_defect(LrNodeInventory *node, LrComponentKind kind, const char *component,
                              const LrFindingType *type, const LrValue *values)
{
    LrValue buffer[MAX_VALUE_COUNT] = {LR_TEXT("host", node->name), LR_TEXT("device", component)};
    const LrValue *stage = lr_values_find(values, "stage");
    const LrDefect defect = {kind, component, stage ? lr_intern_string(stage->text) : nullptr,
                             lr_finding_new(type, append_values(buffer, 2, values))};
    g_array_append_val(node->defects, defect);
    return defect.finding;
}
