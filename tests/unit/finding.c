#include "model/findings/json.h"

#include <math.h>

LR_DEFINE_FINDING(
    example, FAILURE, PERFORMANCE,
    "Measured {measured} ({attainment})[ at {size_bytes}] in {rows:row}[, line {line}].",
    .action = "Check \\[{host}\\].");

static LrFinding *create_example(double measured, guint64 size, guint row_count, guint64 line)
{
    return lr_finding_new(LR_FINDING(example),
                          LR_VALUES(LR_NUMBER("measured", measured, "GB/s"),
                                    LR_FRACTION("attainment", 0.77), LR_SIZE("size_bytes", size),
                                    LR_LINE(line), LR_INTEGER("rows", row_count),
                                    LR_TEXT("host", "node02 {rows}")));
}

static void test_values_are_formatted_by_type()
{
    g_autoptr(LrFinding) full = create_example(301.23, 64 << 20, 3, 12);
    g_assert_cmpstr(full->text, ==, "Measured 301.2 GB/s (77.0%) at 64 MiB in 3 rows, line 12.");
    g_assert_cmpstr(full->action, ==, "Check [node02 {rows}].");
    g_assert_null(full->cause);
    g_assert_cmpuint(full->line, ==, 12);
    g_autoptr(LrFinding) partial = create_example(301.23, LR_NO_SIZE, 1, 0);
    g_assert_cmpstr(partial->text, ==, "Measured 301.2 GB/s (77.0%) in 1 row.");
    g_assert_true(isnan(lr_finding_get_number(partial, "size_bytes")));
}

static void test_equality_ignores_only_the_line()
{
    g_autoptr(LrFinding) first = create_example(1, 8, 1, 5);
    g_autoptr(LrFinding) other_line = create_example(1, 8, 1, 0);
    g_autoptr(LrFinding) other_value = create_example(2, 8, 1, 5);
    g_assert_true(lr_finding_equal(first, other_line));
    g_assert_cmpuint(lr_finding_hash(first), ==, lr_finding_hash(other_line));
    g_assert_false(lr_finding_equal(first, other_value));
}

static void test_journal_round_trip_keeps_code_values_and_texts()
{
    g_autoptr(LrFinding) original = create_example(301.23, 1ULL << 33, 3, 12);
    g_autoptr(json_t) stored = lr_finding_encode(original);
    g_autoptr(LrFinding) decoded = lr_finding_decode(stored, nullptr);
    g_assert_true(lr_finding_equal(original, decoded));
    g_assert_cmpint(decoded->category, ==, LR_CATEGORY_PERFORMANCE);
    g_assert_cmpstr(decoded->text, ==, original->text);
    g_assert_cmpstr(decoded->action, ==, original->action);
    g_assert_cmpuint(decoded->line, ==, 12);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/finding/format", test_values_are_formatted_by_type);
    g_test_add_func("/finding/equality", test_equality_ignores_only_the_line);
    g_test_add_func("/finding/round-trip", test_journal_round_trip_keeps_code_values_and_texts);
    return g_test_run();
}
