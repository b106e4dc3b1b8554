#include "rundir/journal.h"

#include "rundir/run_directory.h"

void lr_journal_free(LrJournal *journal)
{
    g_hash_table_unref(journal->by_key);
    g_ptr_array_unref(journal->items);
    g_ptr_array_unref(journal->entries);
    g_free(journal->finished);
    json_decref(journal->resumed);
    g_free(journal);
}

// Equal criteria are stored once. Later entries have the number of that line instead.
static bool resolve_criteria(json_t *entry, json_t *by_line, GError **error)
{
    json_t *criteria = json_object_get(entry, "criteria");
    if (json_is_integer(criteria)) {
        criteria = json_array_get(by_line, (size_t)json_integer_value(criteria) - 1);
        if (!json_is_object(criteria))
            return lr_fail(error, "'criteria' refers to a line without criteria");
        json_object_set(entry, "criteria", criteria);
    }
    json_array_append(by_line, criteria ? criteria : json_null());
    return !criteria || json_is_object(criteria) || lr_fail(error, "'criteria' is not an object");
}

static bool add_event(LrJournal *journal, json_t *line, json_int_t number, GError **error)
{
    journal->finished = g_strdup(json_string_value(json_object_get(line, "finished")));
    journal->is_stopped = json_object_get(line, "stopped") != nullptr;
    if (json_object_get(line, "resumed")) {
        json_decref(journal->resumed);
        journal->resumed = json_incref(line);
    }
    return number == journal->line_count ||
           lr_fail(error, "this was written as line %lld, so lines were removed or added", number);
}

static bool add_line(LrJournal *journal, json_t *line, GError **error)
{
    json_int_t number;
    g_clear_pointer(&journal->finished, g_free);
    journal->is_stopped = false;
    if (json_unpack(line, "{s:I}", "line", &number) == 0)
        return add_event(journal, line, number, error);
    LrJournalEntry *entry = lr_journal_entry_decode(line, error);
    if (!entry)
        return false;
    g_ptr_array_add(journal->entries, entry);

    LrJournalIndexEntry *item = g_hash_table_lookup(journal->by_key, entry->key);
    if (!item) {
        item = g_new(LrJournalIndexEntry, 1);
        item->first = entry;
        g_ptr_array_add(journal->items, item);
        g_hash_table_insert(journal->by_key, entry->key, item);
    }
    item->entry = entry;
    item->line = journal->line_count;
    return true;
}

static int compare_by_position(gconstpointer a, gconstpointer b)
{
    guint first = (*(LrJournalIndexEntry *const *)a)->entry->position;
    guint second = (*(LrJournalIndexEntry *const *)b)->entry->position;
    return (first > second) - (first < second);
}

LrJournal *lr_journal_load(const char *directory, GError **error)
{
    g_autoptr(GBytes) bytes = lr_run_directory_load(directory, LR_JOURNAL_FILE, error);
    if (!bytes)
        return nullptr;
    g_autoptr(LrJournal) journal = g_new0(LrJournal, 1);
    journal->items = g_ptr_array_new_with_free_func(g_free);
    journal->by_key = g_hash_table_new(g_str_hash, g_str_equal);
    journal->entries = g_ptr_array_new_with_free_func((GDestroyNotify)lr_journal_entry_free);
    g_autoptr(json_t) criteria = json_array();

    gsize size;
    const char *text = g_bytes_get_data(bytes, &size), *start = text;
    for (const char *end; (end = memchr(start, '\n', text + size - start)); start = end + 1) {
        journal->line_count++;
        json_error_t json_error;
        g_autoptr(json_t) line =
            json_loadb(start, end - start, JSON_REJECT_DUPLICATES, &json_error);
        if (!(line || lr_fail(error, "%s", json_error.text)) ||
            !resolve_criteria(line, criteria, error) || !add_line(journal, line, error)) {
            g_prefix_error(error, "%s/" LR_JOURNAL_FILE ":%u: corrupt: ", directory,
                           journal->line_count);
            return nullptr;
        }
    }
    journal->size_bytes = start - text;
    g_ptr_array_sort(journal->items, compare_by_position);
    return g_steal_pointer(&journal);
}
