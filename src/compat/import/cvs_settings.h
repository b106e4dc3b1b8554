// Reads CVS's settings, which spell most numbers and booleans as strings.
#pragma once

#include "compat/import/importer.h"

typedef struct {
    LrImporter *importer;
    json_t *unused; // the keys that have not been consumed
} LrCvsSettings;

// Returns an interned string with CVS's placeholders converted; null if absent or empty.
const char *lr_cvs_parse_string(LrCvsSettings *settings, const char *key, json_t *value);
double lr_cvs_parse_number(LrCvsSettings *settings, const char *key, json_t *value, double minimum);

// Each removes `key` from `settings->unused`.
json_t *lr_cvs_consume_key(LrCvsSettings *settings, const char *key);
const char *lr_cvs_consume_string(LrCvsSettings *settings, const char *key,
                                  const char *default_value);
double lr_cvs_consume_number(LrCvsSettings *settings, const char *key, double minimum,
                             double default_value);
int lr_cvs_consume_count(LrCvsSettings *settings, const char *key, int default_value);
bool lr_cvs_consume_boolean(LrCvsSettings *settings, const char *key, bool default_value);
// Returns a new array of strings, also for a single value; null if there are none.
json_t *lr_cvs_consume_list(LrCvsSettings *settings, const char *key);

void lr_cvs_report_unused_keys(LrCvsSettings *settings);
