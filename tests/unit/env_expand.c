#include "util/env_expand.h"

#include <unistd.h>

static void set_variables()
{
    g_setenv("HOME", "/home/user", true);
    g_setenv("A", "one", true);
    g_setenv("EMPTY", "", true);
    g_setenv("INDIRECT", "<$A>", true);
    g_setenv("LOOP", "$LOOP$LOOP", true);
    g_unsetenv("NO");
    g_unsetenv("NONE");
}

static void test_examples()
{
    static const char *const cases[][3] = {
        {"$A/${A}x", "one/onex", nullptr},
        {"${NO:-d} ${A:-d} ${EMPTY:-d} [$EMPTY]", "d one d []", nullptr},
        {"${NO:-${NONE:-$A/in}/out}", "one/in/out", nullptr},
        {"${A:-${NO}/x}", "one", nullptr},
        {"${NO:-${NONE}/x}", "${NONE}/x", "NONE"},
        {"$NO/$NONE", "$NO/$NONE", "NO"},
        {"$INDIRECT", "<one>", nullptr},
        {"$ $1 ${} ${A ${A+x} $$A", "$ $1 ${} ${A ${A+x} $one", nullptr},
        {"${NO:-open", "${NO:-open", nullptr},
        {"~/bin:~", "/home/user/bin:~", nullptr},
        {"${NO:-~}", "/home/user", nullptr},
    };
    for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *unset = nullptr;
        g_autofree char *expanded = lr_env_expand(environ, cases[i][0], &unset);
        g_assert_cmpstr(expanded, ==, cases[i][1]);
        g_assert_cmpstr(unset, ==, cases[i][2]);
    }
}

static void test_self_reference_terminates()
{
    g_autofree char *expanded = lr_env_expand(environ, "$LOOP", nullptr);
    g_assert_cmpuint(strlen(expanded), <, 2000);
}

static void append_random(GRand *random, GString *text, guint depth)
{
    static const char *const pieces[] = {"x", "/", "$A.", "${A}", "${EMPTY}", "-"};
    static const char *const openings[] = {"${A:-", "${NO:-", "${EMPTY:-"};
    for (int count = g_rand_int_range(random, 0, 4); count > 0; count--)
        if (depth < 5 && g_rand_boolean(random)) {
            g_string_append(text, openings[g_rand_int_range(random, 0, G_N_ELEMENTS(openings))]);
            append_random(random, text, depth + 1);
            g_string_append_c(text, '}');
        } else {
            g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        }
}

static void test_agrees_with_the_shell()
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    g_autoptr(GString) text = g_string_new(nullptr);
    for (int line = 0; line < 500; line++) {
        append_random(random, text, 0);
        g_string_append_c(text, '\n');
    }
    g_autofree char *script = g_strdup_printf("printf %%s \"%s\"", text->str), *printed = nullptr;
    g_assert_true(g_spawn_sync(nullptr, (char *[]){"/bin/sh", "-c", script, nullptr}, nullptr,
                               G_SPAWN_DEFAULT, nullptr, nullptr, &printed, nullptr, nullptr,
                               nullptr));
    g_autofree char *expanded = lr_env_expand(environ, text->str, nullptr);
    g_assert_cmpstr(expanded, ==, printed);
}

int main(int argc, char **argv)
{
    set_variables();
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/expand/examples", test_examples);
    g_test_add_func("/expand/self-reference-terminates", test_self_reference_terminates);
    g_test_add_func("/expand/agrees-with-the-shell", test_agrees_with_the_shell);
    return g_test_run();
}
