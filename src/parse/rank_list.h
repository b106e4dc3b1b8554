// The ranks of a run of nccl-tests, from its rank lines or its JSON.
#pragma once

#include "model/table.h"

// Strings are interned; or null.
typedef struct {
    guint64 rank;
    gint64 group; // of a split communicator
    const char *host, *gpu;
} LrRankEntry;

// Zero-initialized, it is empty.
typedef struct {
    GArray *entries; // LrRankEntry
} LrRankList;

void lr_rank_list_clear(LrRankList *list);
void lr_rank_list_add(LrRankList *list, const LrRankEntry *entry);
// Parses "Rank 3 Group 0 Pid 77 on node1 device 3 [0x10] NVIDIA A100". false for other text.
bool lr_rank_entry_parse(const char *text, LrRankEntry *entry);
// Adds the entries of `source` whose rank is not in `list`, and clears `source`.
void lr_rank_list_merge(LrRankList *list, LrRankList *source);
// Sets the table's hosts, its rank and node counts, and its GPU model.
void lr_rank_list_apply(LrRankList *list, LrTable *table, guint ranks_per_entry);
