// Lists of node or switch names in messages.
#pragma once

#include "util/hostlist.h"

// The entries of `names` at `indexes`, null-terminated. Freed with g_free().
static inline const char **lr_names_select(const GPtrArray *names, const guint *indexes,
                                           guint index_count)
{
    const char **selected = g_new0(const char *, index_count + 1);
    for (guint i = 0; i < index_count; i++)
        selected[i] = names->pdata[indexes[i]];
    return selected;
}

// The same as a compressed host list. `indexes` has guint elements.
static inline char *lr_names_format_selection(const GPtrArray *names, const GArray *indexes)
{
    g_autofree const char **selected =
        lr_names_select(names, (const guint *)indexes->data, indexes->len);
    return lr_hostlist_compress(selected);
}

// All of `names` as a compressed host list.
static inline char *lr_names_format(const GPtrArray *names)
{
    g_autofree const char **all = g_new0(const char *, names->len + 1);
    for (guint i = 0; i < names->len; i++)
        all[i] = names->pdata[i];
    return lr_hostlist_compress(all);
}
