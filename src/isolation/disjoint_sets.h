// Union-find over indexes. `parents[i] == i` for a root.
#pragma once

#include <glib.h>

// Freed with g_free().
static inline guint *lr_disjoint_sets_new(guint count)
{
    guint *parents = g_new(guint, count);
    for (guint i = 0; i < count; i++)
        parents[i] = i;
    return parents;
}

static inline guint lr_disjoint_sets_find(guint *parents, guint index)
{
    while (parents[index] != index) {
        parents[index] = parents[parents[index]];
        index = parents[index];
    }
    return index;
}

// Returns false if `a` and `b` were already in one set.
static inline bool lr_disjoint_sets_join(guint *parents, guint a, guint b)
{
    guint a_root = lr_disjoint_sets_find(parents, a), b_root = lr_disjoint_sets_find(parents, b);
    parents[MAX(a_root, b_root)] = MIN(a_root, b_root);
    return a_root != b_root;
}
