// What every module includes: errors, interning, jansson with scope-bound cleanup, and list macros.
#pragma once

#include "util/error.h"
#include "util/intern.h"

#include <jansson.h>
#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

// -1, 0 or 1, for a comparator.
#define LR_COMPARE(a, b) ((a) < (b) ? -1 : (a) > (b) ? 1 : 0)

// Orders an array of strings: "node2" before "node10".
static inline int lr_compare_natural(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

// A list written in place: g_strv_contains(LR_STRV("a", "b"), text)
#define LR_STRV(...) ((const char *const[]){__VA_ARGS__, nullptr})

// Visits each element of a GPtrArray that holds no null: LR_FOREACH (LrTest, test, tests) { ... }
#define LR_FOREACH(Type, item, array)                                                              \
    for (guint item##_index = 0, item##_more = 1; item##_more; item##_more = 0)                    \
        for (Type * item; item##_index < (array)->len && (item = (array)->pdata[item##_index]);    \
             item##_index++)

// Visits a pointer to each element of a GArray: LR_FOREACH_VALUE (LrXid, xid, xids) { ... }
#define LR_FOREACH_VALUE(Type, item, array)                                                        \
    for (Type *item = (Type *)(array)->data; item && item < (Type *)(array)->data + (array)->len;  \
         item++)
