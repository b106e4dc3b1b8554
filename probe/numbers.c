#include "numbers.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

double parse_number(const char *text, bool is_size, double min, double max, bool *is_valid)
{
    static const char units[] = "kKmMgG";
    char *end;
    double number = strtod(text, &end);
    *is_valid = end != text;
    const char *unit = is_size && *end ? strchr(units, *end) : nullptr;
    if (unit) {
        number *= (double)(1024ULL << (10 * ((unit - units) / 2)));
        end++;
    }
    *is_valid = *is_valid && !*end && number >= min && number <= max;
    return *is_valid ? number : min;
}

int parse_count(const char *text, int min, bool *is_valid)
{
    double number = parse_number(text, false, min, INT_MAX, is_valid);
    *is_valid = *is_valid && number == (int)number;
    return (int)number;
}

bool parse_index(const char **cursor, int *index)
{
    if (**cursor < '0' || **cursor > '9')
        return false;
    char *end;
    long number = strtol(*cursor, &end, 10);
    *cursor = end;
    *index = (int)number;
    return number < INT_MAX;
}

bool parse_range(const char **cursor, int *first, int *last)
{
    if (!parse_index(cursor, first))
        return false;
    *last = *first;
    if (skip_character(cursor, '-') && !parse_index(cursor, last))
        return false;
    skip_character(cursor, ',');
    return true;
}

bool skip_character(const char **cursor, char character)
{
    if (**cursor != character)
        return false;
    (*cursor)++;
    return true;
}
