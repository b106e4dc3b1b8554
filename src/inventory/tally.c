#include "inventory/tally.h"

#include <string.h>

typedef struct {
    LrTallyKey key;
    gint64 value; // 0 in `modes`
    LrMode mode;  // in `counts`, only `count` is used
} Entry;

struct LrTally {
    GHashTable *counts; // Entry, by key and value
    GHashTable *modes;  // Entry, by key
};

static guint entry_hash(gconstpointer data)
{
    const Entry *entry = data;
    return (g_direct_hash(entry->key.property) * 31 + g_direct_hash(entry->key.subject)) * 31 +
           (guint)entry->value;
}

static gboolean entry_equal(gconstpointer left, gconstpointer right)
{
    const Entry *a = left, *b = right;
    return a->key.property == b->key.property && a->key.subject == b->key.subject &&
           a->value == b->value;
}

LrTally *lr_tally_new()
{
    LrTally *tally = g_new(LrTally, 1);
    tally->counts = g_hash_table_new_full(entry_hash, entry_equal, g_free, nullptr);
    tally->modes = g_hash_table_new_full(entry_hash, entry_equal, g_free, nullptr);
    return tally;
}

void lr_tally_free(LrTally *tally)
{
    g_hash_table_unref(tally->counts);
    g_hash_table_unref(tally->modes);
    g_free(tally);
}

static LrMode *get_or_add_entry(GHashTable *table, LrTallyKey key, gint64 value)
{
    const Entry initial = {key, value, {}};
    Entry *entry = g_hash_table_lookup(table, &initial);
    if (!entry)
        g_hash_table_add(table, entry = g_memdup2(&initial, sizeof initial));
    return &entry->mode;
}

static const char *to_string(gint64 value)
{
    return (const char *)(gintptr)value; // NOLINT(performance-no-int-to-ptr)
}

static void add_value(LrTally *tally, LrTallyKey key, gint64 value, bool is_string)
{
    guint count = ++get_or_add_entry(tally->counts, key, value)->count;
    LrMode *mode = get_or_add_entry(tally->modes, key, 0);
    mode->total++;
    if (count < mode->count)
        return;
    if (count > mode->count || (is_string ? strverscmp(to_string(value), to_string(mode->value)) > 0
                                          : value > mode->value))
        *mode = (LrMode){value, count, mode->total};
}

void lr_tally_add(LrTally *tally, LrTallyKey key, gint64 value)
{
    add_value(tally, key, value, false);
}

void lr_tally_add_string(LrTally *tally, LrTallyKey key, const char *value)
{
    add_value(tally, key, (gintptr)value, true);
}

LrMode lr_tally_get_mode(const LrTally *tally, LrTallyKey key)
{
    const Entry *entry = g_hash_table_lookup(tally->modes, &(Entry){.key = key});
    return entry ? entry->mode : (LrMode){};
}

const char *lr_tally_get_string_mode(const LrTally *tally, LrTallyKey key)
{
    return to_string(lr_tally_get_mode(tally, key).value);
}
