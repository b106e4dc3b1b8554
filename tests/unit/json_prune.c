#include "kube/json_prune.h"
#include "util/base.h"

static void check_pruned(const char *json, const char *expected)
{
    g_autoptr(GString) text = g_string_new(json);
    lr_json_prune(text, LR_STRV("env", "f:status"));
    g_assert_cmpstr(text->str, ==, expected ?: json);
}

static void test_listed_keys_are_emptied()
{
    check_pruned("{\"env\":[{\"a\":[1]},2],\"b\":{\"f:status\" : {\"env\":{}},\"c\":3}}",
                 "{\"env\":[],\"b\":{\"f:status\" : {},\"c\":3}}");
    check_pruned("{\"env\":[\"]\",\"\\\"]\",\"\\\\\"],\"b\":1}", "{\"env\":[],\"b\":1}");
}

static void test_other_keys_are_unchanged()
{
    check_pruned("{\"env\":\"[1]\",\"en\":[1],\"envs\":[1],\"\":[1],\"a\":[\"env\",[1]]}", nullptr);
    check_pruned("{\"note\":\"{\\\"env\\\":[1]}\",\"x\\\"env\":[1]}", nullptr);
    check_pruned("", nullptr);
}

static void test_truncated_text_stays_invalid()
{
    const char *whole = "{\"a\":\"\\\\\",\"env\":[{\"b\":\"\\\"}]}\"}],\"f:status\":{}}";
    for (gssize length = 0; length <= (gssize)strlen(whole); length++) {
        g_autoptr(GString) text = g_string_new_len(whole, length);
        lr_json_prune(text, LR_STRV("env", "f:status"));
        g_autoptr(json_t) read = json_loadb(text->str, text->len, 0, nullptr);
        g_assert_cmpint(read != nullptr, ==, !whole[length]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/json-prune/listed", test_listed_keys_are_emptied);
    g_test_add_func("/json-prune/others", test_other_keys_are_unchanged);
    g_test_add_func("/json-prune/truncated", test_truncated_text_stays_invalid);
    return g_test_run();
}
