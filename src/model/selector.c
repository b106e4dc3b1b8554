#include "model/selector.h"

#include "model/gpu_spec.h"

static bool is_same_name(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "_-");
        b += strspn(b, "_-");
        if (!*a || g_ascii_tolower(*a) != g_ascii_tolower(*b))
            return !*a && !*b;
    }
}

static bool matches_value(LrDim dim, const char *expected, const char *value)
{
    if (expected == value)
        return true;
    if (!value || lr_dimensions[dim].is_integer)
        return false;
    const LrGpuSpec *gpu = dim == LR_DIM_GPU ? lr_gpu_spec_find(value) : nullptr;
    return is_same_name(expected, value) || (gpu && is_same_name(expected, gpu->name));
}

bool lr_selector_matches_dims(const LrSelector *selector, const LrDims *dims)
{
    for (LrDim dim = 0; dim < LR_DIM_COUNT; dim++) {
        const char *expected = selector->dims.value[dim];
        if (expected && !matches_value(dim, expected, dims->value[dim]))
            return false;
    }
    return true;
}

bool lr_selector_overlaps(const LrSelector *a, const LrSelector *b)
{
    if (a->has_size && b->has_size && (a->max_size < b->min_size || b->max_size < a->min_size))
        return false;
    for (LrDim dim = 0; dim < LR_DIM_COUNT; dim++) {
        const char *x = a->dims.value[dim], *y = b->dims.value[dim];
        if (x && y && !matches_value(dim, x, y) && !matches_value(dim, y, x))
            return false;
    }
    return true;
}
