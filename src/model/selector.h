// A `match`: the measurements that a target or gate applies to.
#pragma once

#include "model/dimension.h"

typedef struct {
    LrDims dims;
    bool has_size;
    guint64 min_size, max_size; // inclusive; all sizes unless has_size
    guint key_count;
} LrSelector;

// Whether each dimension of the selector has that value in `dims`. Case, '_' and '-' are ignored,
// and a GPU also matches its model's name.
bool lr_selector_matches_dims(const LrSelector *selector, const LrDims *dims);
// Whether one measurement could match both.
bool lr_selector_overlaps(const LrSelector *a, const LrSelector *b);

static inline bool lr_selector_has_size(const LrSelector *selector, guint64 size)
{
    return !selector->has_size || (size >= selector->min_size && size <= selector->max_size);
}
