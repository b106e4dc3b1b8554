// The SQLite file of a history. Each change is one transaction.
#pragma once

#include "history/run_record.h"
#include "model/history/history.h"

typedef struct LrHistoryDatabase LrHistoryDatabase;

// Rejects a file that is no history, or that a later version wrote.
LrHistoryDatabase *lr_history_database_open(const char *path, bool may_create, GError **error);
void lr_history_database_free(LrHistoryDatabase *database);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrHistoryDatabase, lr_history_database_free)

// Adds those of `records` (LrRunRecord) that it lacks, and counts them. A resumed run replaces its
// shorter self.
bool lr_history_database_add(LrHistoryDatabase *database, const GPtrArray *records,
                             guint *added_count, GError **error);

// Accepts the latest level of the series whose test or host matches the glob, and counts them.
bool lr_history_database_accept(LrHistoryDatabase *database, const char *pattern,
                                guint *series_count, GError **error);

// The runs, trends and contexts; no changes yet.
LrHistory *lr_history_database_load(LrHistoryDatabase *database, GError **error);
