#include "model/test_id.h"

static bool is_stage_parameter(const char *parameter)
{
    return g_str_has_prefix(parameter, "hosts=") || g_str_has_prefix(parameter, "round=");
}

static LrTestId build_id(const LrTest *test, const char *name, bool is_validation)
{
    g_autoptr(GString) parameters = g_string_new(nullptr);
    for (char **parameter = test->parameters; parameter && *parameter; parameter++)
        if (!is_validation || !is_stage_parameter(*parameter))
            g_string_append_printf(parameters, "%s\n", *parameter);
    return (LrTestId){lr_intern_string(test->suite ?: ""), lr_intern_string(name ?: ""),
                      lr_intern_string(parameters->str)};
}

LrTestId lr_test_get_id_in_context(const LrTest *test, bool is_validation)
{
    return build_id(test, test->name, is_validation);
}

LrTestId lr_test_get_id(const LrTest *test)
{
    return lr_test_get_id_in_context(test, test->stage.scope != LR_SCOPE_NONE);
}

LrTestId lr_test_get_kind(const LrTest *test)
{
    return build_id(test, test->suite ? test->name : nullptr, test->stage.scope != LR_SCOPE_NONE);
}

static int compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

const char *lr_table_get_host_key(const LrTable *table)
{
    if (!table->hosts->len)
        return nullptr;
    g_autoptr(GPtrArray) hosts = g_ptr_array_copy(table->hosts, nullptr, nullptr);
    g_ptr_array_sort(hosts, compare_names);
    g_ptr_array_add(hosts, nullptr);
    g_autofree char *key = g_strjoinv(",", (char **)hosts->pdata);
    return lr_intern_string(key);
}

guint lr_test_id_hash(gconstpointer data)
{
    const LrTestId *id = data;
    return (g_direct_hash(id->suite) * 31 + g_direct_hash(id->name)) * 31 +
           g_direct_hash(id->parameters);
}

gboolean lr_test_id_equal(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(LrTestId)) == 0;
}
