// Counts how many nodes or devices have each value of a property, to find the majority's.
#pragma once

#include <glib.h>

typedef struct LrTally LrTally;

// Both members are compared by pointer. `subject` may be null.
typedef struct {
    gconstpointer property, subject;
} LrTallyKey;

typedef struct {
    gint64 value; // the most frequent one; of equally frequent ones, the greatest
    guint count;  // of that value
    guint total;  // of all values; 0 if there are none
} LrMode;

LrTally *lr_tally_new();
void lr_tally_free(LrTally *tally);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrTally, lr_tally_free)

void lr_tally_add(LrTally *tally, LrTallyKey key, gint64 value);
LrMode lr_tally_get_mode(const LrTally *tally, LrTallyKey key);

// The same for interned strings. Of equally frequent ones, the last in version order is the mode.
void lr_tally_add_string(LrTally *tally, LrTallyKey key, const char *value);
const char *lr_tally_get_string_mode(const LrTally *tally, LrTallyKey key);
