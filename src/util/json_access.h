// Short ways to read a config's tree. Each takes null, and a value of another type, as absent.
#pragma once

#include "util/base.h"

static inline const char *lr_json_get_string(json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

// For keys that take one string or a list of them. null past the end.
static inline json_t *lr_json_get_item(json_t *one_or_list, gsize index)
{
    if (json_is_string(one_or_list))
        return index ? nullptr : one_or_list;
    return json_array_get(one_or_list, index);
}

#define LR_FOREACH_ITEM(item, one_or_list)                                                         \
    for (gsize item##_index = 0, item##_more = 1; item##_more; item##_more = 0)                    \
        for (json_t * item; (item = lr_json_get_item(one_or_list, item##_index)); item##_index++)

static inline const char *lr_suite_get_name(json_t *suite)
{
    return lr_json_get_string(suite, "name") ?: lr_json_get_string(suite, "config");
}
