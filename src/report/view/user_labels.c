#include "report/view/user_labels.h"

#include "model/test_id.h"
#include "report/view/test_titles.h"

// What a plain --label can name: an input directory, or else a test with its repeats.
typedef struct {
    const char *directory; // or null
    guint repeat_set;
} Operand;

typedef struct {
    const LrReport *report;
    LrTestLabel *tests;
    guint repeat_set_count;
    const char **set_labels;      // by repeat set
    GHashTable *directory_labels; // input directory -> label
    GPtrArray *directories;       // in order of appearance
} Resolver;

static char *build_repeat_key(const char *prefix, LrTestId id)
{
    return g_strjoin("\n", prefix, id.suite, id.name, id.parameters, nullptr);
}

static void assign_repeat_sets(Resolver *resolver)
{
    g_autoptr(GHashTable) sets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    LR_FOREACH (LrTest, test, resolver->report->tests) {
        guint *set = &resolver->tests[test_index].repeat_set;
        if (!test->repeat) {
            *set = resolver->repeat_set_count++;
            continue;
        }
        g_autofree char *parameters =
            test->parameters ? g_strjoinv("\n", test->parameters) : g_strdup("");
        char *key = build_repeat_key("", (LrTestId){test->suite ?: "", test->name, parameters});
        gpointer current;
        // A repeat number that recurs belongs to another run of the same config.
        bool continues_set =
            g_hash_table_lookup_extended(sets, key, nullptr, &current) &&
            g_hash_table_add(seen,
                             g_strdup_printf("%u %u", GPOINTER_TO_UINT(current), test->repeat));
        *set = continues_set ? GPOINTER_TO_UINT(current) : resolver->repeat_set_count++;
        g_hash_table_add(seen, g_strdup_printf("%u %u", *set, test->repeat));
        g_hash_table_insert(sets, key, GUINT_TO_POINTER(*set));
    }
}

// The LABEL of an `option` "NAME=LABEL"; null if it has another name. Slashes may follow NAME.
static const char *match_label(const char *option, const char *name)
{
    if (!name || !g_str_has_prefix(option, name))
        return nullptr;
    const char *rest = option + strlen(name);
    rest += strspn(rest, "/");
    return *rest == '=' ? rest + 1 : nullptr;
}

// false if `option` names no input directory and no test.
static bool apply_named_label(Resolver *resolver, const char *option)
{
    LR_FOREACH (char, directory, resolver->directories) {
        const char *label = match_label(option, directory);
        if (label) {
            g_hash_table_insert(resolver->directory_labels, directory, (gpointer)label);
            return true;
        }
    }
    bool is_applied = false;
    LR_FOREACH (LrTest, test, resolver->report->tests) {
        const char *label = match_label(option, test->name) ?: match_label(option, test->source);
        if (label) {
            resolver->set_labels[resolver->tests[test_index].repeat_set] = label;
            is_applied = true;
        }
    }
    return is_applied;
}

// The Operands that have no label yet. Unless `by_directory`, every test is one.
static GArray *list_unlabeled(const Resolver *resolver, bool by_directory)
{
    GArray *operands = g_array_new(false, false, sizeof(Operand));
    g_autoptr(GHashTable) listed_directories = g_hash_table_new(nullptr, nullptr);
    g_autofree bool *is_set_listed = g_new0(bool, resolver->repeat_set_count);
    LR_FOREACH (LrTest, test, resolver->report->tests) {
        Operand operand = {by_directory ? test->input_directory : nullptr,
                           resolver->tests[test_index].repeat_set};
        if (g_hash_table_contains(resolver->directory_labels, test->input_directory))
            continue;
        if (operand.directory) {
            if (g_hash_table_add(listed_directories, (gpointer)operand.directory))
                g_array_append_val(operands, operand);
        } else if (!resolver->set_labels[operand.repeat_set] &&
                   !is_set_listed[operand.repeat_set]) {
            is_set_listed[operand.repeat_set] = true;
            g_array_append_val(operands, operand);
        }
    }
    return operands;
}

static void apply_plain_labels(Resolver *resolver, const GPtrArray *labels, bool is_strict,
                               GPtrArray *errors)
{
    g_autoptr(GArray) paths = list_unlabeled(resolver, true);
    g_autoptr(GArray) tests = list_unlabeled(resolver, false);
    const GArray *operands = labels->len == paths->len ? paths : tests;
    if (labels->len > operands->len || (is_strict && labels->len < operands->len))
        g_ptr_array_add(errors, g_strdup_printf("--label: got %u label%s (the first is '%s') for "
                                                "%u path%s and %u test%s; give one per "
                                                "path or one per test, or use --label PATH=LABEL",
                                                labels->len, lr_get_plural_suffix(labels->len),
                                                (char *)labels->pdata[0], paths->len,
                                                lr_get_plural_suffix(paths->len), tests->len,
                                                lr_get_plural_suffix(tests->len)));
    for (guint i = 0; i < MIN(labels->len, operands->len); i++) {
        const Operand *operand = &g_array_index(operands, Operand, i);
        if (operand->directory)
            g_hash_table_insert(resolver->directory_labels, (gpointer)operand->directory,
                                labels->pdata[i]);
        else
            resolver->set_labels[operand->repeat_set] = labels->pdata[i];
    }
}

// Names each directory that has no label by the part of its path that distinguishes it.
static void add_default_directory_labels(Resolver *resolver)
{
    const GPtrArray *directories = resolver->directories;
    g_autofree const char **names = g_memdup2(directories->pdata, directories->len * sizeof *names);
    g_autoptr(GStringChunk) texts = g_string_chunk_new(256);
    lr_trim_paths(names, directories->len, texts);
    LR_FOREACH (char, directory, directories)
        if (!g_hash_table_contains(resolver->directory_labels, directory))
            g_hash_table_insert(resolver->directory_labels, directory,
                                (gpointer)lr_intern_string(names[directory_index]));
}

// Makes the tests of one kind in one series repeats of each other.
static void merge_series_repeats(Resolver *resolver)
{
    g_autoptr(GHashTable) sets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    LR_FOREACH (LrTest, test, resolver->report->tests) {
        LrTestLabel *entry = &resolver->tests[test_index];
        if (!test->input_directory || entry->label)
            continue;
        g_autofree char *key = build_repeat_key(entry->series_name, lr_test_get_kind(test));
        gpointer set;
        if (g_hash_table_lookup_extended(sets, key, nullptr, &set))
            entry->repeat_set = GPOINTER_TO_UINT(set);
        else
            g_hash_table_insert(sets, g_steal_pointer(&key), GUINT_TO_POINTER(entry->repeat_set));
    }
}

static GPtrArray *list_input_directories(const LrReport *report)
{
    GPtrArray *directories = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(nullptr, nullptr);
    LR_FOREACH (LrTest, test, report->tests)
        if (test->input_directory && g_hash_table_add(seen, (gpointer)test->input_directory))
            g_ptr_array_add(directories, (gpointer)test->input_directory);
    return directories;
}

LrTestLabel *lr_test_labels_new(const LrReport *report, GStrv labels, bool is_strict,
                                GPtrArray *errors)
{
    g_autofree const char **set_labels = g_new0(const char *, report->tests->len);
    g_autoptr(GHashTable) directory_labels = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GPtrArray) directories = list_input_directories(report);
    Resolver resolver = {
        report,     g_new0(LrTestLabel, report->tests->len), 0, set_labels, directory_labels,
        directories};
    assign_repeat_sets(&resolver);

    g_autoptr(GPtrArray) plain_labels = g_ptr_array_new();
    for (char **option = labels; option && *option; option++)
        if (!apply_named_label(&resolver, *option))
            g_ptr_array_add(plain_labels, *option);
    if (plain_labels->len)
        apply_plain_labels(&resolver, plain_labels, is_strict, errors);

    // In a validation, tests on different hosts are the subject of the comparison and not repeats.
    bool compares_directories =
        directories->len > 1 && !(report->fleet && report->fleet->is_validation);
    if (compares_directories)
        add_default_directory_labels(&resolver);
    LR_FOREACH (LrTest, test, report->tests) {
        LrTestLabel *entry = &resolver.tests[test_index];
        const char *name = g_hash_table_lookup(directory_labels, test->input_directory);
        entry->label = set_labels[entry->repeat_set];
        entry->series_name = lr_intern_string(!name && compares_directories ? test->name : name);
    }
    if (compares_directories)
        merge_series_repeats(&resolver);
    return resolver.tests;
}
