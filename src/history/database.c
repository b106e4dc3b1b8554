#include "history/database.h"

#include "util/statistics.h"

#include <math.h>
#include <sqlite3.h>
#include <sys/stat.h>

constexpr int SCHEMA_VERSION = 1;
constexpr int APPLICATION_ID = 0x4c524854; // "LRHT"
constexpr int BUSY_TIMEOUT_MS = 120000;
constexpr int MAX_FILE_GIB = 4;
constexpr int MAX_ROW_BYTES = 16 << 20;

static const char schema[] = {
#embed "schema.sql"
    , 0};

struct LrHistoryDatabase {
    sqlite3 *connection;
    char *path;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

// Also ends the transaction, so that a failure changes nothing.
static bool fail(LrHistoryDatabase *database, GError **error)
{
    lr_fail(error, "history %s: %s", database->path, sqlite3_errmsg(database->connection));
    sqlite3_exec(database->connection, "ROLLBACK", nullptr, nullptr, nullptr);
    return false;
}

static bool execute(LrHistoryDatabase *database, const char *sql, GError **error)
{
    return sqlite3_exec(database->connection, sql, nullptr, nullptr, nullptr) == SQLITE_OK ||
           fail(database, error);
}

// null on an error, which the first step then reports.
static sqlite3_stmt *prepare(const LrHistoryDatabase *database, const char *sql)
{
    sqlite3_stmt *statement = nullptr;
    sqlite3_prepare_v2(database->connection, sql, -1, &statement, nullptr);
    return statement;
}

// Binds the arguments by `types` (s: string, i: gint64, d: double) and steps once. Returns the
// first column of a row, 0 without a row, or -1 on an error.
static gint64 run_statement(sqlite3_stmt *statement, const char *types, ...)
{
    va_list arguments;
    va_start(arguments, types);
    for (int i = 0; statement && types[i]; i++) {
        if (types[i] == 's')
            sqlite3_bind_text(statement, i + 1, va_arg(arguments, const char *), -1, SQLITE_STATIC);
        else if (types[i] == 'i')
            sqlite3_bind_int64(statement, i + 1, va_arg(arguments, gint64));
        else
            sqlite3_bind_double(statement, i + 1, va_arg(arguments, double));
    }
    va_end(arguments);
    int status = statement ? sqlite3_step(statement) : SQLITE_ERROR;
    gint64 result = status == SQLITE_ROW    ? sqlite3_column_int64(statement, 0)
                    : status == SQLITE_DONE ? 0
                                            : -1;
    sqlite3_reset(statement);
    return result;
}

static gint64 query_integer(const LrHistoryDatabase *database, const char *sql)
{
    g_autoptr(sqlite3_stmt) statement = prepare(database, sql);
    return run_statement(statement, "");
}

static bool create_schema(LrHistoryDatabase *database, GError **error)
{
    g_autofree char *identify = g_strdup_printf(
        "PRAGMA application_id = %d; PRAGMA user_version = %d", APPLICATION_ID, SCHEMA_VERSION);
    if (!execute(database, "BEGIN IMMEDIATE", error))
        return false;
    // Another writer may have been first.
    if (query_integer(database, "SELECT count(*) FROM sqlite_schema") == 0 &&
        !(execute(database, schema, error) && execute(database, identify, error)))
        return false;
    return execute(database, "COMMIT", error);
}

static bool check_schema(LrHistoryDatabase *database, GError **error)
{
    gint64 object_count = query_integer(database, "SELECT count(*) FROM sqlite_schema");
    if (object_count < 0)
        return fail(database, error);
    if (object_count == 0 && !create_schema(database, error))
        return false;
    if (query_integer(database, "PRAGMA application_id") != APPLICATION_ID)
        return lr_fail(error, "history %s: the database is not linerate's", database->path);
    gint64 version = query_integer(database, "PRAGMA user_version");
    return version == SCHEMA_VERSION ||
           lr_fail(error,
                   "history %s: schema version %" G_GINT64_FORMAT
                   " needs a later linerate; this one reads version %d",
                   database->path, version, SCHEMA_VERSION);
}

LrHistoryDatabase *lr_history_database_open(const char *path, bool may_create, GError **error)
{
    g_autoptr(LrHistoryDatabase) database = g_new0(LrHistoryDatabase, 1);
    database->path = g_strdup(path);
    // An absolute path, so that ":memory:" and "file:" are names like any other.
    g_autofree char *absolute = g_canonicalize_filename(path, nullptr);
    struct stat status;
    if (stat(absolute, &status) == 0 && status.st_size > (gint64)MAX_FILE_GIB << 30) {
        lr_fail(error, "history %s: larger than the limit of %d GiB; start another file", path,
                MAX_FILE_GIB);
        return nullptr;
    }
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (may_create ? SQLITE_OPEN_CREATE : 0);
    if (sqlite3_open_v2(absolute, &database->connection, flags, nullptr) != SQLITE_OK) {
        lr_fail(error, "history %s: %s", path,
                g_strerror(sqlite3_system_errno(database->connection)));
        return nullptr;
    }
    sqlite3_busy_timeout(database->connection, BUSY_TIMEOUT_MS);
    sqlite3_limit(database->connection, SQLITE_LIMIT_LENGTH, MAX_ROW_BYTES);
    // A view in place of a table could yield rows without end.
    sqlite3_db_config(database->connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
    return execute(database, "PRAGMA foreign_keys = ON", error) && check_schema(database, error)
               ? g_steal_pointer(&database)
               : nullptr;
}

void lr_history_database_free(LrHistoryDatabase *database)
{
    sqlite3_close(database->connection);
    g_free(database->path);
    g_free(database);
}

typedef struct {
    sqlite3_stmt *delete_run, *insert_run, *find_series, *insert_series, *find_context,
        *insert_context, *insert_sample;
} Statements;

static void clear_statements(Statements *statements)
{
    sqlite3_stmt *all[] = {statements->delete_run,   statements->insert_run,
                           statements->find_series,  statements->insert_series,
                           statements->find_context, statements->insert_context,
                           statements->insert_sample};
    for (guint i = 0; i < G_N_ELEMENTS(all); i++)
        sqlite3_finalize(all[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Statements, clear_statements)

static bool insert_sample(const Statements *sql, gint64 run_id, const LrRunSample *sample,
                          bool is_fleet)
{
    const LrSampleKey *key = &sample->key;
    const char *metric = lr_metrics[key->metric].name;
    gint64 size = (gint64)key->size;
    gint64 series_id =
        run_statement(sql->find_series, "ssssi", key->test, key->host, metric, key->placement, size)
            ?: run_statement(sql->insert_series, "ssssii", key->test, key->host, metric,
                             key->placement, size, (gint64)is_fleet);
    gint64 context_id = run_statement(sql->find_context, "s", sample->context)
                            ?: run_statement(sql->insert_context, "s", sample->context);
    return series_id > 0 && context_id > 0 &&
           run_statement(sql->insert_sample, "iidii", run_id, series_id, sample->value,
                         (gint64)sample->has_failed, context_id) == 0;
}

bool lr_history_database_add(LrHistoryDatabase *database, const GPtrArray *records,
                             guint *added_count, GError **error)
{
    if (!execute(database, "BEGIN IMMEDIATE", error))
        return false;
    g_auto(Statements) sql = {
        prepare(database, "DELETE FROM runs WHERE key = ? AND test_count < ?"),
        prepare(database, "INSERT INTO runs (key, path, location, time, time_source, test_count, "
                          "failure, is_part) "
                          "VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING id"),
        prepare(database, "SELECT id FROM series WHERE test = ? AND host = ? AND metric = ? AND "
                          "placement = ? AND size_bytes = ?"),
        prepare(database, "INSERT INTO series (test, host, metric, placement, size_bytes, "
                          "is_fleet) VALUES (?, ?, ?, ?, ?, ?) RETURNING id"),
        prepare(database, "SELECT id FROM contexts WHERE json = ?"),
        prepare(database, "INSERT INTO contexts (json) VALUES (?) RETURNING id"),
        prepare(database, "INSERT INTO samples VALUES (?, ?, ?, ?, ?)"),
    };
    *added_count = 0;
    LR_FOREACH (const LrRunRecord, record, records) {
        gint64 test_count = record->test_count;
        if (run_statement(sql.delete_run, "si", record->key, test_count) < 0)
            return fail(database, error);
        gint64 run_id = run_statement(sql.insert_run, "sssisisi", record->key, record->path,
                                      record->location, record->time, record->time_source,
                                      test_count, record->failure, (gint64)record->is_part);
        if (run_id < 0)
            return fail(database, error);
        if (run_id == 0)
            continue;
        (*added_count)++;
        LR_FOREACH_VALUE (LrRunSample, sample, record->samples)
            if (!insert_sample(&sql, run_id, sample, record->is_fleet))
                return fail(database, error);
    }
    return execute(database, "COMMIT", error);
}

static void shorten_title(sqlite3_context *context, [[maybe_unused]] int count,
                          sqlite3_value **values)
{
    const char *title = (const char *)sqlite3_value_text(values[0]);
    sqlite3_result_text(context, lr_history_shorten_title(title ?: ""), -1, SQLITE_TRANSIENT);
}

bool lr_history_database_accept(LrHistoryDatabase *database, const char *pattern,
                                guint *series_count, GError **error)
{
    sqlite3_create_function(database->connection, "shorten_title", 1, SQLITE_UTF8, nullptr,
                            shorten_title, nullptr, nullptr);
    g_autoptr(sqlite3_stmt) update = prepare(
        database,
        "UPDATE series SET accepted_run_id = (SELECT id FROM runs ORDER BY time DESC, id DESC) "
        "WHERE test GLOB ?1 OR shorten_title(test) GLOB ?1 OR (host != '' AND host GLOB ?1)");
    if (run_statement(update, "s", pattern) < 0)
        return fail(database, error);
    *series_count = sqlite3_changes(database->connection);
    return true;
}

static const char *intern_column(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return text && *text ? lr_intern_string(text) : nullptr;
}

typedef struct {
    LrHistory *history;
    GHashTable *runs_by_id;   // id -> index + 1
    GHashTable *runs_by_path; // interned path -> index + 1
    GHashTable *trends_by_id;
} Loader;

// The logs below one dated directory are parts of one run.
static void read_run(Loader *loader, sqlite3_stmt *row)
{
    GArray *runs = loader->history->runs;
    LrHistoryRun run = {intern_column(row, 1) ?: "", intern_column(row, 2) ?: "",
                        sqlite3_column_int64(row, 3), intern_column(row, 4)};
    bool is_part = sqlite3_column_int(row, 5);
    guint number =
        is_part ? GPOINTER_TO_UINT(g_hash_table_lookup(loader->runs_by_path, run.path)) : 0;
    if (number) {
        LrHistoryRun *whole = &g_array_index(runs, LrHistoryRun, number - 1);
        whole->failure = whole->failure ?: run.failure;
    } else {
        number = g_array_append_val(runs, run)->len;
        g_hash_table_insert(loader->runs_by_path, (gpointer)run.path, GUINT_TO_POINTER(number));
    }
    g_hash_table_insert(loader->runs_by_id, GUINT_TO_POINTER(sqlite3_column_int(row, 0)),
                        GUINT_TO_POINTER(number));
}

static void read_series(Loader *loader, sqlite3_stmt *row)
{
    LrMetric metric;
    if (!lr_metric_from_name(intern_column(row, 3) ?: "", &metric))
        return;
    LrTrend *trend = g_new(LrTrend, 1);
    *trend = (LrTrend){
        .test = intern_column(row, 1) ?: "",
        .host = intern_column(row, 2),
        .metric = metric,
        .placement = intern_column(row, 4),
        .size = sqlite3_column_int64(row, 5),
        .is_fleet = sqlite3_column_int(row, 6),
        .points = g_array_new(false, false, sizeof(LrHistoryPoint)),
        .accepted_run_count = GPOINTER_TO_UINT(
            g_hash_table_lookup(loader->runs_by_id, GUINT_TO_POINTER(sqlite3_column_int(row, 7)))),
    };
    g_ptr_array_add(loader->history->trends, trend);
    g_hash_table_insert(loader->trends_by_id, GUINT_TO_POINTER(sqlite3_column_int(row, 0)), trend);
}

static void read_context(Loader *loader, sqlite3_stmt *row)
{
    json_t *context = json_loads((const char *)sqlite3_column_text(row, 1) ?: "", 0, nullptr);
    g_hash_table_insert(loader->history->contexts, GUINT_TO_POINTER(sqlite3_column_int(row, 0)),
                        context);
}

static void read_sample(Loader *loader, sqlite3_stmt *row)
{
    guint run_number = GPOINTER_TO_UINT(
        g_hash_table_lookup(loader->runs_by_id, GUINT_TO_POINTER(sqlite3_column_int(row, 0))));
    LrTrend *trend =
        g_hash_table_lookup(loader->trends_by_id, GUINT_TO_POINTER(sqlite3_column_int(row, 1)));
    if (!run_number || !trend)
        return;
    LrHistoryPoint point = {run_number - 1, sqlite3_column_int(row, 4),
                            sqlite3_column_double(row, 2)};
    if (point.value > 0 && isfinite(point.value))
        g_array_append_val(trend->points, point);
    if (trend->host && sqlite3_column_int(row, 3)) {
        trend->failure_count++;
        trend->last_failed_run = MAX(trend->last_failed_run, point.run);
    }
}

static bool read_rows(LrHistoryDatabase *database, const char *sql,
                      void (*read_row)(Loader *, sqlite3_stmt *), Loader *loader, GError **error)
{
    g_autoptr(sqlite3_stmt) statement = prepare(database, sql);
    int status = SQLITE_ERROR;
    while (statement && (status = sqlite3_step(statement)) == SQLITE_ROW)
        read_row(loader, statement);
    return status == SQLITE_DONE || fail(database, error);
}

static gint compare_by_run(gconstpointer left, gconstpointer right)
{
    return (int)((const LrHistoryPoint *)left)->run - (int)((const LrHistoryPoint *)right)->run;
}

// Leaves one point for each run: the median of its logs.
static void merge_points(GArray *points)
{
    LrHistoryPoint *all = (LrHistoryPoint *)points->data;
    guint sorted_count = 1;
    while (sorted_count < points->len && all[sorted_count - 1].run < all[sorted_count].run)
        sorted_count++;
    if (sorted_count >= points->len)
        return;
    g_array_sort(points, compare_by_run);
    g_autofree double *values = g_new(double, points->len);
    guint kept_count = 0;
    for (guint start = 0, end; start < points->len; start = end) {
        for (end = start; end < points->len && all[end].run == all[start].run; end++)
            values[end - start] = all[end].value;
        all[kept_count] = all[start];
        all[kept_count++].value = lr_compute_median(values, end - start);
    }
    g_array_set_size(points, kept_count);
}

LrHistory *lr_history_database_load(LrHistoryDatabase *database, GError **error)
{
    g_autoptr(LrHistory) history = lr_history_new();
    g_autoptr(GHashTable) runs_by_id = g_hash_table_new(nullptr, nullptr),
                          runs_by_path = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GHashTable) trends_by_id = g_hash_table_new(nullptr, nullptr);
    Loader loader = {history, runs_by_id, runs_by_path, trends_by_id};
    if (!execute(database, "BEGIN", error) ||
        !read_rows(database,
                   "SELECT id, path, location, time, failure, is_part FROM runs ORDER BY time, id",
                   read_run, &loader, error) ||
        !read_rows(database,
                   "SELECT id, test, host, metric, placement, size_bytes, is_fleet, "
                   "accepted_run_id FROM series ORDER BY id",
                   read_series, &loader, error) ||
        !read_rows(database, "SELECT id, json FROM contexts", read_context, &loader, error) ||
        !read_rows(database, "SELECT run_id, series_id, value, has_failed, context_id FROM samples",
                   read_sample, &loader, error) ||
        !execute(database, "COMMIT", error))
        return nullptr;
    LR_FOREACH (LrTrend, trend, history->trends)
        merge_points(trend->points);
    return g_steal_pointer(&history);
}
