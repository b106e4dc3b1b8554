// Reads journal.jsonl: a line for each attempt of a test, and one each time that the run stopped,
// resumed or finished.
#pragma once

#include "rundir/journal_entry.h"

typedef struct {
    const LrJournalEntry *entry; // of the last attempt
    const LrJournalEntry *first; // of the first attempt; equals `entry` without a rerun
    guint line;
} LrJournalIndexEntry;

typedef struct {
    GPtrArray *entries; // LrJournalEntry, in the order of the file
    GPtrArray *items;   // LrJournalIndexEntry: one per key, by position
    GHashTable *by_key; // to LrJournalIndexEntry
    char *finished;     // the time; null for an unfinished run
    bool is_stopped;    // it is unfinished, but terminated its tests and masked their files
    json_t *resumed;    // the latest `resumed` line; or null
    gsize size_bytes;   // without a truncated last line
    guint line_count;
} LrJournal;

LrJournal *lr_journal_load(const char *directory, GError **error);
void lr_journal_free(LrJournal *journal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrJournal, lr_journal_free)
