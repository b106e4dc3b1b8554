#include "config/matrix.h"

#include "util/json_access.h"

constexpr int MAX_AXES = 64;
constexpr int MAX_EXCLUSIONS = 1000;

typedef struct {
    LrMatrix *matrix;
    json_t *axis_indexes; // of the axes, by name
    LrDiagnostics *diagnostics;
} Builder;

static void free_axis(gpointer axis)
{
    g_strfreev(((LrAxis *)axis)->values);
    g_free(axis);
}

void lr_matrix_free(LrMatrix *matrix)
{
    g_ptr_array_unref(matrix->axes);
    json_decref(matrix->exclusions);
    g_free(matrix);
}

static LrAxis *find_axis(const Builder *builder, const char *name)
{
    json_t *number = json_object_get(builder->axis_indexes, name);
    return number ? builder->matrix->axes->pdata[json_integer_value(number)] : nullptr;
}

static LrAxis *require_axis(const Builder *builder, json_t *reference, const char *name)
{
    LrAxis *axis = find_axis(builder, name);
    if (!axis)
        lr_diagnostics_add_unknown_name(builder->diagnostics, reference, "axis", name,
                                        builder->axis_indexes);
    return axis;
}

static bool set_axis(Builder *builder, const char *name, json_t *list, bool is_variable)
{
    GPtrArray *axes = builder->matrix->axes;
    LrAxis *axis = find_axis(builder, name);
    if (axis && axis->is_variable != is_variable)
        return lr_diagnostics_add(builder->diagnostics, list, "",
                                  "is both a variable and a parameter");
    if (!axis && axes->len == MAX_AXES)
        return lr_diagnostics_add(builder->diagnostics, list, "", "more than the limit of %d axes",
                                  MAX_AXES);
    if (!axis) {
        axis = g_memdup2(&(LrAxis){.name = name, .is_variable = is_variable, .leader = axes->len},
                         sizeof *axis);
        json_object_set_new(builder->axis_indexes, name, json_integer(axes->len));
        g_ptr_array_add(axes, axis);
    }
    g_strfreev(axis->values);
    axis->declared = list;
    axis->values = g_new0(char *, json_array_size(list) + 1);
    LR_FOREACH_ITEM (value, list)
        axis->values[value_index] = json_is_string(value) ? g_strdup(json_string_value(value))
                                                          : json_dumps(value, JSON_ENCODE_ANY);
    return true;
}

static bool add_axes(Builder *builder, json_t *declared)
{
    bool ok = true;
    const char *kind, *name;
    json_t *axes, *list;
    json_object_foreach (declared, kind, axes)
        json_object_foreach (axes, name, list)
            ok &= set_axis(builder, name, list, g_str_equal(kind, "env_variables"));
    return ok;
}

static bool zip_axes(Builder *builder, json_t *names)
{
    LrAxis *previous = nullptr;
    LR_FOREACH_ITEM (name, names) {
        LrAxis *axis = require_axis(builder, name, json_string_value(name));
        if (!axis)
            return false;
        previous = previous ?: axis;
        guint merged_leader = MIN(axis->leader, previous->leader),
              replaced_leader = MAX(axis->leader, previous->leader);
        LR_FOREACH (LrAxis, other, builder->matrix->axes)
            if (other->leader == replaced_leader)
                other->leader = merged_leader;
    }
    return true;
}

static bool add_exclusion(Builder *builder, json_t *exclusion)
{
    if (json_array_size(builder->matrix->exclusions) == MAX_EXCLUSIONS)
        return lr_diagnostics_add(builder->diagnostics, exclusion, "",
                                  "more than the limit of %d exclusions", MAX_EXCLUSIONS);
    json_array_append(builder->matrix->exclusions, exclusion);
    bool ok = true;
    const char *name;
    json_t *value;
    json_object_foreach (exclusion, name, value) {
        LrAxis *axis = require_axis(builder, value, name);
        if (!axis)
            ok = false;
        else if (!g_strv_contains((const char *const *)axis->values, json_string_value(value)))
            ok = lr_diagnostics_add(builder->diagnostics, value, "",
                                    "the axis has no value '%.80s'", json_string_value(value));
    }
    return ok;
}

// The last axis changes fastest.
static bool compute_strides(LrMatrix *matrix, LrDiagnostics *diagnostics)
{
    for (guint i = matrix->axes->len; i-- > 0;) {
        LrAxis *axis = matrix->axes->pdata[i], *leader = matrix->axes->pdata[axis->leader];
        gsize count = json_array_size(axis->declared);
        if (count != json_array_size(leader->declared))
            return lr_diagnostics_add(diagnostics, axis->declared, "",
                                      "is zipped with %.80s, but their lengths are %zu and %zu",
                                      leader->name, count, json_array_size(leader->declared));
        axis->stride = matrix->size;
        matrix->size *= axis == leader ? count : 1;
        if (matrix->size > LR_MAX_TESTS)
            return lr_diagnostics_add(diagnostics, axis->declared, "",
                                      "the matrix has more than the limit of %d points",
                                      LR_MAX_TESTS);
    }
    return true;
}

LrMatrix *lr_matrix_new(json_t *levels, LrDiagnostics *diagnostics)
{
    g_autoptr(LrMatrix) matrix = g_new(LrMatrix, 1);
    *matrix = (LrMatrix){g_ptr_array_new_with_free_func(free_axis), json_array(), 1};
    g_autoptr(json_t) axis_indexes = json_object();
    Builder builder = {matrix, axis_indexes, diagnostics};
    bool ok = true;
    LR_FOREACH_ITEM (level, levels) {
        json_t *declared = json_object_get(level, "matrix");
        ok &= add_axes(&builder, declared);
        LR_FOREACH_ITEM (names, json_object_get(declared, "zip"))
            ok &= zip_axes(&builder, names);
        LR_FOREACH_ITEM (exclusion, json_object_get(declared, "exclude"))
            ok &= add_exclusion(&builder, exclusion);
    }
    return compute_strides(matrix, diagnostics) && ok ? g_steal_pointer(&matrix) : nullptr;
}

static bool matches_exclusion(json_t *exclusion, json_t *point)
{
    const char *name;
    json_t *value;
    json_object_foreach (exclusion, name, value)
        if (!json_equal(value, json_object_get(point, name)))
            return false;
    return true;
}

json_t *lr_matrix_build_point(const LrMatrix *matrix, gsize index)
{
    g_autoptr(json_t) point = json_object();
    LR_FOREACH (LrAxis, axis, matrix->axes) {
        const LrAxis *leader = matrix->axes->pdata[axis->leader];
        const char *value = axis->values[index / leader->stride % json_array_size(axis->declared)];
        json_object_set_new_nocheck(point, axis->name, json_string_nocheck(value));
    }
    LR_FOREACH_ITEM (exclusion, matrix->exclusions)
        if (matches_exclusion(exclusion, point))
            return nullptr;
    return g_steal_pointer(&point);
}

char *lr_matrix_substitute(json_t *point, const char *text, json_t *used)
{
    if (!json_object_size(point))
        return g_strdup(text);
    GString *substituted = g_string_new(nullptr);
    const char *cursor = text;
    for (const char *open; (open = strchr(cursor, '{'));) {
        gsize length = strcspn(open + 1, "{}");
        bool placeholder = open[length + 1] == '}' && (open == text || open[-1] != '$');
        json_t *value = placeholder ? json_object_getn(point, open + 1, length) : nullptr;
        g_string_append_len(substituted, cursor, open - cursor + !value);
        cursor = value ? open + length + 2 : open + 1;
        if (value) {
            g_string_append(substituted, json_string_value(value));
            json_object_setn_nocheck(used, open + 1, length, json_true());
        }
    }
    return g_string_free(g_string_append(substituted, cursor), false);
}
