#include "util/json.h"

#include <math.h>

json_t *lr_json_from_string(const char *text)
{
    if (!text)
        return json_null();
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string_nocheck(valid);
}

json_t *lr_json_from_number(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *lr_json_from_strv(const char *const *texts, gssize count)
{
    json_t *array = json_array();
    for (gssize i = 0; texts && i != count && texts[i]; i++)
        json_array_append_new(array, lr_json_from_string(texts[i]));
    return array;
}

json_t *lr_json_from_assignments(const char *const *pairs)
{
    json_t *object = json_object();
    for (; pairs && *pairs; pairs++) {
        const char *end = strchrnul(*pairs, '=');
        g_autofree char *name = g_utf8_make_valid(*pairs, end - *pairs);
        json_object_set_new(object, name, lr_json_from_string(*end ? end + 1 : end));
    }
    return object;
}

GStrv lr_json_to_strv(json_t *array)
{
    if (json_array_size(array) == 0)
        return nullptr;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    size_t index;
    json_t *item;
    json_array_foreach (array, index, item)
        if (json_is_string(item))
            g_strv_builder_add(builder, json_string_value(item));
    return g_strv_builder_end(builder);
}

static int append_piece(const char *piece, size_t length, void *out)
{
    g_string_append_len(out, piece, (gssize)length);
    return 0;
}

void lr_json_append(json_t *value, GString *out)
{
    json_dump_callback(value, append_piece, out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(12));
    json_decref(value);
}

gsize lr_json_count_values(const char *text, gsize length)
{
    gsize count = 0;
    for (gsize i = 0; i < length; i++)
        count += text[i] == ',' || text[i] == '[' || text[i] == '{';
    return count;
}
