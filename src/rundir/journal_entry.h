// The journal's line for one attempt of a test, as a struct and as JSON.
#pragma once

#include "model/test.h"
#include "secrets/secrets.h"

typedef struct {
    char *key;
    guint position;
    char *ended;   // a time in UTC; or null
    bool is_rerun; // it replaces the entry with the same key
    LrTest *test;  // the identity, launch and outcome, without tables or files
    // These three are relative to the run directory; or null.
    char *log;
    char *artifacts;
    GStrv other_logs;
    GStrv aliases; // "pod=node"; or null
} LrJournalEntry;

void lr_journal_entry_free(LrJournalEntry *entry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrJournalEntry, lr_journal_entry_free)

// Masks `secrets`, unless that is null.
json_t *lr_journal_entry_encode(const LrJournalEntry *entry, const LrSecrets *secrets);
LrJournalEntry *lr_journal_entry_decode(json_t *object, GError **error);
// Returns a masked copy that equals what a reader of the journal will decode.
LrJournalEntry *lr_journal_entry_copy_masked(const LrJournalEntry *entry, const LrSecrets *secrets,
                                             GError **error);

// Returns a copy of `entry->test` whose source is the entry's log.
LrTest *lr_journal_entry_create_test(const LrJournalEntry *entry);
