// Numbers and lists of numbers in arguments.
#pragma once

// Sets `is_valid` to whether `text` is a number in [min, max]. A size may have a unit suffix.
double parse_number(const char *text, bool is_size, double min, double max, bool *is_valid);
int parse_count(const char *text, int min, bool *is_valid);

// These advance `cursor` past what they match.
bool parse_index(const char **cursor, int *index);
// One item of a list such as "0-3,7", with its comma.
bool parse_range(const char **cursor, int *first, int *last);
bool skip_character(const char **cursor, char character);
