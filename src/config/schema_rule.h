// A schema compiled for checking. Rules last as long as the process.
#pragma once

#include "util/base.h"

typedef enum {
    LR_TYPE_OBJECT = 1 << 0,
    LR_TYPE_ARRAY = 1 << 1,
    LR_TYPE_STRING = 1 << 2,
    LR_TYPE_NUMBER = 1 << 3,
    LR_TYPE_INTEGER = 1 << 4,
    LR_TYPE_BOOLEAN = 1 << 5,
    LR_TYPE_NULL = 1 << 6,
} LrSchemaTypes;

typedef struct LrSchemaRule LrSchemaRule;

struct LrSchemaRule {
    json_t *schema;
    guint types; // LrSchemaTypes; with branches, the union of their types
    json_t *choices;
    double minimum, above, maximum;
    gsize min_length, min_items;
    const char *pattern;
    GRegex *regex; // compiled on first use
    json_t *required;
    GHashTable *properties; // name to LrSchemaRule
    bool closed;
    LrSchemaRule *others;
    LrSchemaRule *items;
    GPtrArray *branches; // LrSchemaRule; or null
    bool exclusive;      // oneOf rather than anyOf
};

// One of the $defs, or with null the root.
LrSchemaRule *lr_schema_get_rule(const char *definition);
// Returns the root schema, with the files in schema/ merged into it.
json_t *lr_schema_get_root();
