// The model's plain values as JSON and back. Each result is a new reference.
#pragma once

#include "util/base.h"

// Null for null. Bytes that are not UTF-8, as a file name may hold, are replaced.
json_t *lr_json_from_string(const char *text);
// Null unless finite.
json_t *lr_json_from_number(double value);
// A negative count reads up to a null. `texts` may be null.
json_t *lr_json_from_strv(const char *const *texts, gssize count);
// "name=value" entries as an object.
json_t *lr_json_from_assignments(const char *const *pairs);
// The strings of an array; null when it has none.
GStrv lr_json_to_strv(json_t *array);

// Appends `value`, which it takes, on one line.
void lr_json_append(json_t *value, GString *out);

// An upper bound on the values in `text`, without parsing it. A parsed value takes up to 250 bytes.
gsize lr_json_count_values(const char *text, gsize length);
