#include "util/hostlist.h"
#include "util/text_file.h"

#include <string.h>

static void assert_hosts(GStrv hosts, const char *expected)
{
    g_assert_nonnull(hosts);
    g_autofree char *joined = g_strjoinv(" ", hosts);
    g_assert_cmpstr(joined, ==, expected);
    g_strfreev(hosts);
}

static void test_expands()
{
    static const char *const cases[][2] = {
        {"node[1-3],spare", "node1 node2 node3 spare"},
        {"n[08-11]", "n08 n09 n10 n11"},
        {"n[9-10,007]", "n9 n10 n007"},
        {"r[1-2]n[1-2]-ib", "r1n1-ib r1n2-ib r2n1-ib r2n2-ib"},
        {"10.0.0.[1-2]", "10.0.0.1 10.0.0.2"},
        {" b, a b,,", "b a"},
    };
    for (guint i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_hosts(lr_hostlist_expand(cases[i][0], nullptr), cases[i][1]);
}

static void test_refuses()
{
    static const char *const cases[][2] = {
        {"", "empty"},
        {"n[1-3", "not closed"},
        {"n[]", "numbers and ranges"},
        {"n[1-]", "numbers and ranges"},
        {"n[1,]", "numbers and ranges"},
        {"n[a-b]", "numbers and ranges"},
        {"n[[1]]", "numbers and ranges"},
        {"n[1-99999999999999999999]", "numbers and ranges"},
        {"n[3-1]", "backwards"},
        {"n1]", "cannot hold ']'"},
        {"n1:8", "cannot hold ':'"},
        {"a;b", "cannot hold ';'"},
        {"-v", "cannot begin with '-'"},
        {"n[0-999999999999]", "limit"},
        {"n[1-999][1-999][1-999]", "limit"},
    };
    for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = nullptr;
        g_assert_null(lr_hostlist_expand(cases[i][0], &error));
        g_assert_nonnull(strstr(error->message, cases[i][1]));
    }
}

static void test_compresses()
{
    static const char *const lists[] = {
        "node[1-3,5],spare", "n[08-11]", "n[9-10,010]", "b1,a1,b2", "n[2,1]", "[1-2],x",
    };
    for (guint i = 0; i < G_N_ELEMENTS(lists); i++) {
        g_auto(GStrv) hosts = lr_hostlist_expand(lists[i], nullptr);
        g_autofree char *list = lr_hostlist_compress((const char *const *)hosts);
        g_assert_cmpstr(list, ==, lists[i]);
    }
}

static void test_random_lists_survive_compression()
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 2000; round++) {
        g_autoptr(GString) names = g_string_new(nullptr);
        for (int i = 0; i < 12; i++)
            g_string_append_printf(names, "%s%0*d,", g_rand_int_range(random, 0, 6) ? "n" : "r1n",
                                   g_rand_int_range(random, 1, 4), g_rand_int_range(random, 7, 13));
        g_auto(GStrv) hosts = lr_hostlist_expand(names->str, nullptr);
        g_autofree char *list = lr_hostlist_compress((const char *const *)hosts);
        g_auto(GStrv) again = lr_hostlist_expand(list, nullptr);
        g_assert_cmpstrv(again, hosts);
    }
}

static void test_reads_host_files()
{
    static const char *const files[] = {
        "a\nb\n",
        "\357\273\277a\r\n\r\nb",
        "a\rb\r",
        "# rack 1\n  a slots=8 max_slots=8 # new\n\tb\tslots = 8\na\n",
        "a:8\nb:8 ifhn=b-ib\n",
        "a 8\nb 8\n",
        "a, b\n",
    };
    for (guint i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *text = lr_text_decode("hosts", files[i], strlen(files[i]), nullptr);
        assert_hosts(lr_hostlist_parse_file("hosts", text, nullptr), "a b");
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/hostlist/expands", test_expands);
    g_test_add_func("/hostlist/refuses", test_refuses);
    g_test_add_func("/hostlist/compresses", test_compresses);
    g_test_add_func("/hostlist/random-lists-survive", test_random_lists_survive_compression);
    g_test_add_func("/hostlist/reads-host-files", test_reads_host_files);
    return g_test_run();
}
