#include "input/run_loader.h"

#include "input/log_file.h"
#include "model/findings/input.h"
#include "model/log/signature.h"
#include "rundir/run_directory.h"
#include "rundir/run_reader.h"

#include <sys/stat.h>

// `aliases` maps the names that ranks print, such as those of pods, to node names.
static const char *resolve_alias(GStrv aliases, const char *host)
{
    return lr_intern_string(g_environ_getenv(aliases, host) ?: host);
}

static void apply_aliases_to_table(LrTable *table, GStrv aliases)
{
    g_autoptr(GPtrArray) printed_hosts = g_ptr_array_copy(table->hosts, nullptr, nullptr);
    g_autoptr(GHashTable) nodes = g_hash_table_new(nullptr, nullptr);
    g_ptr_array_set_size(table->hosts, 0);
    LR_FOREACH (const char, host, printed_hosts) {
        gpointer node = (gpointer)resolve_alias(aliases, host);
        if (g_hash_table_add(nodes, node))
            g_ptr_array_add(table->hosts, node);
    }
    if (!table->nccl)
        return;
    LR_FOREACH (LrNcclHost, host, table->nccl->hosts) {
        host->name = resolve_alias(aliases, host->name);
        g_hash_table_insert(table->nccl->hosts_by_name, (gpointer)host->name, host);
    }
}

static void apply_aliases(LrTest *test, GStrv aliases)
{
    LR_FOREACH (LrTable, table, test->tables)
        apply_aliases_to_table(table, aliases);
    for (guint i = 0; test->signature_matches && i < test->signature_matches->len; i++) {
        LrSignatureMatch *match = test->signature_matches->pdata[i];
        g_autofree char *host = match->host;
        match->host = host ? g_strdup(resolve_alias(aliases, host)) : nullptr;
    }
}

static void read_log(LrTest *test, const char *directory)
{
    g_autofree char *path = lr_run_directory_find(directory, test->source, S_IFREG);
    if (!path) {
        lr_test_add_finding(test, LR_FINDING(log_missing),
                            LR_VALUES(LR_TEXT("path", test->source)));
        return;
    }
    test->log = lr_file_new(LR_FILE_LOG, path, nullptr);
    g_autoptr(GError) error = nullptr;
    g_autoptr(LrParsedLog) log =
        lr_log_file_read(path, test->source, &(LrParseHints){.name = test->benchmark}, &error);
    if (!test->benchmark && g_error_matches(error, LR_ERROR, LR_ERROR_LONG_LINE))
        lr_test_add_finding(test, LR_FINDING(log_line_too_long), nullptr);
    else if (!log)
        lr_test_add_finding(test, LR_FINDING(log_unreadable),
                            LR_VALUES(LR_TEXT("reason", error->message)));
    // Errors count only for a benchmark: a unit test may provoke them on purpose.
    else if (log->table_count || (test->benchmark && log->status > LR_STATUS_NO_DATA))
        lr_parsed_log_move_tables(log, test);
    else if (test->benchmark || test->stage.scope != LR_SCOPE_NONE ||
             lr_test_result_is_failure(test->result))
        test->signature_matches = g_steal_pointer(&log->signature_matches);
}

static void list_files(LrTest *test, const LrJournalEntry *entry, const char *directory)
{
    for (char **log = entry->other_logs; log && *log; log++) {
        g_autofree char *path = lr_run_directory_find(directory, *log, S_IFREG);
        if (path)
            g_ptr_array_add(test->files, lr_file_new(LR_FILE_LOG, path, nullptr));
    }
    if (entry->artifacts)
        lr_run_directory_list(directory, entry->artifacts, LR_FILE_ATTACHMENT, nullptr,
                              test->files);
}

LrTest *lr_run_load_test(const LrJournalEntry *entry, const char *directory)
{
    LrTest *test = lr_journal_entry_create_test(entry);
    if (entry->log)
        read_log(test, directory);
    if (entry->aliases)
        apply_aliases(test, entry->aliases);
    list_files(test, entry, directory);
    return test;
}

bool lr_run_load(const char *directory, LrReport *report, GError **error)
{
    return lr_run_read(directory, lr_run_load_test, report, error);
}
