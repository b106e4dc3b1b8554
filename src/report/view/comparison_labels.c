#include "report/view/comparison_labels.h"

#include "model/test_id.h"
#include "report/view/test_titles.h"

// Keeps the cost linear when every test sets variables of its own.
constexpr int MAX_FACETS = 256;

// In order of preference for a label.
typedef enum {
    FACET_SERIES,
    FACET_PARAMETER,
    FACET_DIMENSION,
    FACET_NAME,
    FACET_SUITE,
    FACET_ORIGIN,
    FACET_STEP,
    FACET_HOSTS,
    FACET_SOURCE,
    FACET_LINE,
    FACET_VARIABLE, // this and the following kinds appear only in the detail
    FACET_VERSION,
    FACET_LOG_COUNT,
} FacetKind;

// One property, with its value for each run.
typedef struct {
    FacetKind kind;
    const char *name;    // interned
    const char **values; // one per run; null where it has none
    bool differs;
    bool in_label;
} Facet;

typedef struct {
    guint run_count;
    GPtrArray *facets;
    GStringChunk *texts; // interns the values, so that equal values are equal pointers
} Facets;

char *lr_dim_format_label(LrDim dim, const char *value)
{
    static const char *const before[LR_DIM_COUNT] = {
        [LR_DIM_BATCH_SIZE] = "batch ",
        [LR_DIM_SOURCE_MEMORY] = "from ",
        [LR_DIM_TARGET_MEMORY] = "to ",
        [LR_DIM_ROOT] = "root ",
    };
    if (dim == LR_DIM_RANKS || dim == LR_DIM_NODES)
        return g_strconcat(value, dim == LR_DIM_RANKS ? " rank" : " node",
                           lr_get_plural_suffix(g_ascii_strtoull(value, nullptr, 10)), nullptr);
    return g_strconcat(before[dim] ? before[dim] : "", value, nullptr);
}

static void facet_free(gpointer data)
{
    Facet *facet = data;
    g_free(facet->values);
    g_free(facet);
}

static void set_facet_value(Facets *all, guint run, FacetKind kind, const char *name,
                            const char *text)
{
    LR_FOREACH (Facet, facet, all->facets) {
        if (facet->kind == kind && facet->name == name) {
            facet->values[run] = text ? g_string_chunk_insert_const(all->texts, text) : nullptr;
            return;
        }
    }
    if (name && all->facets->len >= MAX_FACETS)
        return;
    Facet facet = {.kind = kind, .name = name, .values = g_new0(const char *, all->run_count)};
    facet.values[run] = text ? g_string_chunk_insert_const(all->texts, text) : nullptr;
    g_ptr_array_add(all->facets, g_memdup2(&facet, sizeof facet));
}

static void set_assignments(Facets *all, guint run, FacetKind kind, GStrv entries, GStrv except)
{
    for (char **entry = entries; entry && *entry; entry++) {
        g_autofree char *name = g_strndup(*entry, strcspn(*entry, "="));
        if (!g_environ_getenv(except, name))
            set_facet_value(all, run,
                            kind == FACET_PARAMETER && g_str_equal(name, LR_SWEEP_STEP_PARAMETER)
                                ? FACET_STEP
                                : kind,
                            lr_intern_string(name), *entry);
    }
}

static void add_dimension_facets(Facets *all, guint index, const LrComparedRun *run)
{
    bool has_one_memory_type =
        run->dims.value[LR_DIM_SOURCE_MEMORY] == run->dims.value[LR_DIM_TARGET_MEMORY];
    for (LrDim dim = 0; dim < LR_DIM_COUNT; dim++) {
        const char *value = run->dims.value[dim];
        bool is_placeholder = (dim == LR_DIM_ROOT && lr_dims_get_integer(&run->dims, dim) < 0) ||
                              (dim == LR_DIM_REDOP && lr_dims_has_value(&run->dims, dim, "none"));
        if (!value || is_placeholder || dim == LR_DIM_OPERATION ||
            (dim == LR_DIM_TARGET_MEMORY && has_one_memory_type))
            continue;
        g_autofree char *text = dim == LR_DIM_SOURCE_MEMORY && has_one_memory_type
                                    ? g_strconcat("in ", value, nullptr)
                                    : lr_dim_format_label(dim, value);
        set_facet_value(all, index, FACET_DIMENSION, lr_dimensions[dim].name, text);
    }
}

static void add_log_facets(Facets *all, guint index, const LrComparedRun *run)
{
    const LrTest *test = run->test;
    set_facet_value(all, index, FACET_ORIGIN, nullptr, test->origin);
    set_facet_value(all, index, FACET_SOURCE, nullptr, test->source);
    if (run->table->hosts->len) {
        g_autofree char *list = lr_format_sorted_hostlist(run->table->hosts);
        set_facet_value(all, index, FACET_HOSTS, nullptr, list);
    }
    if (test->tables->len > 1) {
        g_autofree char *line = g_strdup_printf("line %" G_GUINT64_FORMAT, run->table->first_line);
        set_facet_value(all, index, FACET_LINE, nullptr, line);
    }
}

static void add_run_facets(Facets *all, guint index, const LrComparedRun *run)
{
    const LrTest *test = run->test;
    add_dimension_facets(all, index, run);
    set_facet_value(all, index, FACET_SERIES, nullptr, run->series_name);
    set_facet_value(all, index, FACET_SUITE, nullptr, test->suite);
    // The path and hosts of one log would misrepresent the repeats of a series.
    if (run->series_name && run->log_count > 1) {
        g_autofree char *text = g_strdup_printf("%u repeats", run->log_count);
        set_facet_value(all, index, FACET_LOG_COUNT, nullptr, text);
        set_facet_value(all, index, FACET_NAME, nullptr, test->suite ? test->name : nullptr);
    } else {
        set_facet_value(all, index, FACET_NAME, nullptr, test->name);
        add_log_facets(all, index, run);
    }
    set_assignments(all, index, FACET_PARAMETER, test->parameters, nullptr);
    set_assignments(all, index, FACET_VARIABLE, test->environment, test->parameters);
    set_assignments(all, index, FACET_VERSION, run->table->versions, nullptr);
}

// The number of distinct labels that the selected facets give.
static guint count_labels(const Facets *all)
{
    g_autofree guint64 *hashes = g_new0(guint64, all->run_count);
    LR_FOREACH (Facet, facet, all->facets)
        for (guint run = 0; facet->in_label && run < all->run_count; run++)
            hashes[run] = (hashes[run] ^ GPOINTER_TO_SIZE(facet->values[run])) * 0x9e3779b97f4a7c15;
    g_autoptr(GHashTable) distinct = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint run = 0; run < all->run_count; run++)
        g_hash_table_add(distinct, &hashes[run]);
    return g_hash_table_size(distinct);
}

// Selects each facet that distinguishes more runs, then drops those that later ones made redundant.
// A selected series or parameter is never dropped, since it is the subject of the comparison.
static void choose_facets(Facets *all)
{
    guint label_count = 1;
    LR_FOREACH (Facet, facet, all->facets) {
        if (!facet->differs || facet->kind >= FACET_VARIABLE || label_count == all->run_count)
            continue;
        facet->in_label = true;
        guint new_count = count_labels(all);
        facet->in_label = new_count > label_count;
        label_count = new_count;
    }
    bool has_subject = false;
    LR_FOREACH (Facet, facet, all->facets) {
        if (facet->kind == FACET_SERIES)
            facet->in_label = facet->differs || facet->values[0];
        if (facet->kind == FACET_SERIES || facet->kind == FACET_PARAMETER) {
            has_subject |= facet->in_label;
        } else if (facet->in_label) {
            facet->in_label = false;
            facet->in_label = count_labels(all) < label_count;
        }
    }
    // "8 ranks" alone would not identify the log.
    LR_FOREACH (Facet, facet, all->facets)
        facet->in_label |= facet->kind == FACET_NAME && facet->differs && !has_subject;
}

static void append_list_item(GString *list, const char *text)
{
    if (text)
        g_string_append(g_string_append(list, list->len ? ", " : ""), text);
}

static bool is_detail(const Facet *facet, const char *text, const char *label)
{
    if (facet->kind == FACET_HOSTS || facet->kind == FACET_ORIGIN || facet->kind == FACET_NAME)
        return facet->differs && !strstr(label, text);
    return facet->kind == FACET_LOG_COUNT ||
           (facet->differs && facet->kind != FACET_SOURCE && facet->kind != FACET_LINE);
}

static void label_run(const Facets *all, guint index, LrComparedRun *run, bool label_is_shared)
{
    g_autoptr(GString) label = g_string_new(run->user_label), detail = g_string_new(nullptr);
    bool needs_facets = !run->user_label || label_is_shared;
    LR_FOREACH (Facet, facet, all->facets) {
        const char *text = facet->values[index];
        if (facet->in_label && needs_facets) {
            g_autofree char *unset = !text && facet->kind == FACET_PARAMETER
                                         ? g_strconcat(facet->name, " unset", nullptr)
                                         : nullptr;
            append_list_item(label, text ? text : unset);
        } else if (text && is_detail(facet, text, label->str)) {
            append_list_item(detail, text);
        }
    }
    if (!label->len)
        g_string_assign(label, run->test->name);
    // A GString's own buffer has at least 128 bytes.
    run->label = g_strdup(label->str);
    run->detail = g_strdup(detail->str);
}

static gint compare_by_kind(gconstpointer a, gconstpointer b)
{
    return (int)(*(Facet *const *)a)->kind - (int)(*(Facet *const *)b)->kind;
}

// The order within a label.
static gint compare_by_position(gconstpointer left, gconstpointer right)
{
    FacetKind a = (*(Facet *const *)left)->kind, b = (*(Facet *const *)right)->kind;
    if (a == FACET_SERIES || b == FACET_SERIES)
        return (b == FACET_SERIES) - (a == FACET_SERIES);
    return (b == FACET_NAME) - (a == FACET_NAME);
}

// Numbers the runs with identical labels, such as one log given twice.
static void number_duplicate_labels(LrComparisonGroup *group)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    LR_FOREACH (LrComparedRun, run, group->runs) {
        guint earlier = GPOINTER_TO_UINT(g_hash_table_lookup(seen, run->label));
        g_hash_table_insert(seen, run->label, GUINT_TO_POINTER(earlier + 1));
        if (earlier) {
            g_autofree char *label = run->label;
            run->label = g_strdup_printf("%s (%u)", label, earlier + 1);
        }
    }
}

// true if the facet differs between kinds, and only between them.
static bool distinguishes_kinds(const Facet *facet, const LrComparisonGroup *group,
                                const guint *first_runs)
{
    LR_FOREACH (LrComparedRun, run, group->runs)
        if (facet->values[run_index] != facet->values[first_runs[run->kind_index]])
            return false;
    return facet->differs && facet->kind >= FACET_PARAMETER && facet->kind <= FACET_SUITE;
}

// Runs are of one kind if they have the same dimensions and the same kind of test.
static void assign_kinds(LrComparisonGroup *group, const Facets *all)
{
    g_autoptr(GHashTable) indexes =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, nullptr);
    g_autofree guint *first_runs = g_new0(guint, all->run_count);
    LR_FOREACH (LrComparedRun, run, group->runs) {
        const struct {
            LrDims dims;
            LrTestId id;
        } kind = {run->dims, lr_test_get_kind(run->test)};
        g_autoptr(GBytes) key = g_bytes_new(&kind, sizeof kind);
        gpointer index;
        if (!g_hash_table_lookup_extended(indexes, key, nullptr, &index)) {
            index = GUINT_TO_POINTER(g_hash_table_size(indexes));
            first_runs[GPOINTER_TO_UINT(index)] = run_index;
            g_hash_table_insert(indexes, g_steal_pointer(&key), index);
        }
        run->kind_index = GPOINTER_TO_UINT(index);
    }
    g_autoptr(GPtrArray) facets = g_ptr_array_new();
    LR_FOREACH (Facet, facet, all->facets)
        if (distinguishes_kinds(facet, group, first_runs))
            g_ptr_array_add(facets, facet);
    for (guint kind = 0; kind < g_hash_table_size(indexes); kind++) {
        GString *label = g_string_new(nullptr);
        LR_FOREACH (Facet, facet, facets)
            append_list_item(label, facet->values[first_runs[kind]]);
        g_ptr_array_add(group->kind_labels, g_string_free(label, false));
    }
}

static bool is_swept(const Facet *facet)
{
    return facet->differs && facet->kind == FACET_PARAMETER;
}

static bool is_sweep(const LrComparisonGroup *group, const Facets *all)
{
    const LrComparedRun *first = group->runs->pdata[0];
    LR_FOREACH (LrComparedRun, run, group->runs)
        if (run->dims.value[LR_DIM_RANKS] != first->dims.value[LR_DIM_RANKS])
            return false;
    LR_FOREACH (Facet, facet, all->facets)
        if (is_swept(facet))
            return !group->is_stage;
    return false;
}

// An empty value unsets a variable.
static bool is_default_setting(const char *assignment)
{
    return !assignment || g_str_has_suffix(assignment, "=") ||
           g_str_has_suffix(assignment, "=default") || g_str_has_suffix(assignment, "=auto");
}

static const LrComparedRun *find_default_run(const LrComparisonGroup *group, const Facets *all)
{
    LR_FOREACH (LrComparedRun, run, group->runs) {
        bool is_default = true;
        LR_FOREACH (Facet, facet, all->facets)
            is_default &= !is_swept(facet) || is_default_setting(facet->values[run_index]);
        if (is_default)
            return run;
    }
    return nullptr;
}

void lr_comparison_group_set_labels(LrComparisonGroup *group)
{
    g_autoptr(GPtrArray) facets = g_ptr_array_new_with_free_func(facet_free);
    g_autoptr(GHashTable) user_labels = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GStringChunk) texts = g_string_chunk_new(4096);
    Facets all = {group->runs->len, facets, texts};
    LR_FOREACH (LrComparedRun, run, group->runs) {
        add_run_facets(&all, run_index, run);
        if (run->user_label)
            g_hash_table_insert(
                user_labels, (gpointer)run->user_label,
                GINT_TO_POINTER(g_hash_table_contains(user_labels, run->user_label)));
    }
    g_ptr_array_sort(facets, compare_by_kind);

    GString *context = g_string_new(nullptr);
    LR_FOREACH (Facet, facet, facets) {
        for (guint run = 1; run < all.run_count && !facet->differs; run++)
            facet->differs = facet->values[run] != facet->values[0];
        if (!facet->differs && facet->kind == FACET_DIMENSION)
            append_list_item(context, facet->values[0]);
        if (facet->differs && facet->kind == FACET_SOURCE)
            lr_trim_paths(facet->values, all.run_count, texts);
    }
    group->context = g_string_free(context, false);

    assign_kinds(group, &all);
    group->is_sweep = is_sweep(group, &all);
    group->default_run = group->is_sweep ? find_default_run(group, &all) : nullptr;

    choose_facets(&all);
    g_ptr_array_sort(facets, compare_by_position);
    LR_FOREACH (LrComparedRun, run, group->runs)
        label_run(&all, run_index, run,
                  run->user_label && g_hash_table_lookup(user_labels, run->user_label));
    number_duplicate_labels(group);
}
