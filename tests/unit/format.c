#include "util/format.h"

#include <math.h>

static void numbers_read_back_as_printf_would_give_them()
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GString) text = g_string_new(nullptr);
    for (int i = 0; i < 50000; i++) {
        int digits = g_rand_int_range(random, 1, 16);
        double value = pow(10, g_rand_double_range(random, -9, 17)) * (i % 2 ? 1 : -1);
        lr_append_number(g_string_truncate(text, 0), value, digits);
        double allowed = fabs(value) * (0.51 * pow(10, 1 - digits) + 1e-15);
        g_assert_cmpfloat_with_epsilon(g_ascii_strtod(text->str, nullptr), value, allowed);
    }
}

static void numbers_have_no_needless_digits()
{
    g_autoptr(GString) text = g_string_new(nullptr);
    const double values[] = {0, 0.08, 100, 407.45, 1838599.01, 0.1 + 0.2, 9.9999999999999, 1e-9};
    for (guint i = 0; i < G_N_ELEMENTS(values); i++) {
        lr_append_number(text, values[i], 12);
        g_string_append_c(text, ' ');
    }
    lr_append_integer(text, G_MAXUINT64);
    g_assert_cmpstr(text->str, ==,
                    "0 0.08 100 407.45 1838599.01 0.3 10 1e-09 18446744073709551615");
}

static void integers_and_hundredths_match_printf()
{
    g_autoptr(GString) text = g_string_new(nullptr);
    for (guint64 value = 0; value < G_MAXUINT64 / 2; value += 1 + value / 1000) {
        char expected[64];
        g_snprintf(expected, sizeof expected, "%" G_GUINT64_FORMAT, value);
        lr_append_integer(g_string_truncate(text, 0), value);
        g_assert_cmpstr(text->str, ==, expected);
        if (value >= 1'000'000'000'000)
            continue;
        g_snprintf(expected, sizeof expected, "%.12g", (double)value / 100);
        lr_append_number(g_string_truncate(text, 0), (double)value / 100, 12);
        g_assert_cmpstr(text->str, ==, expected);
    }
}

static void sizes_are_read_in_powers_of_1024()
{
    guint64 size;
    g_assert_true(lr_parse_size("1.5 MiB", &size));
    g_assert_cmpuint(size, ==, 1572864);
    g_assert_true(lr_parse_size("16g", &size));
    LrFormatBuffer shown = lr_format_size(size);
    g_assert_cmpstr(shown.text, ==, "16 GiB");
    const char *const bad[] = {"", "G", "-1", "1.5", "1e3", "0x10", "1Q", "1GG", "99999999999T"};
    for (guint i = 0; i < G_N_ELEMENTS(bad); i++)
        g_assert_false(lr_parse_size(bad[i], &size));
}

static void printable_text_cannot_drive_a_terminal()
{
    g_autofree char *text = lr_sanitize_text("n\303\266de\033[2J\r\n\302\233x\377");
    g_assert_cmpstr(text, ==, "n\303\266de?[2J  ?x\357\277\275");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/text/numbers-read-back", numbers_read_back_as_printf_would_give_them);
    g_test_add_func("/text/needless-digits", numbers_have_no_needless_digits);
    g_test_add_func("/text/integers-and-hundredths", integers_and_hundredths_match_printf);
    g_test_add_func("/text/sizes", sizes_are_read_in_powers_of_1024);
    g_test_add_func("/text/printable", printable_text_cannot_drive_a_terminal);
    return g_test_run();
}
