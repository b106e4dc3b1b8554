#include "compat/rccl/database.h"

#include "secrets/secrets.h"
#include "util/json_access.h"

#include <dlfcn.h>
#include <libpq-fe.h>

// clang-format off
#define LIBPQ_FUNCTIONS(X) \
    X(conninfoParse) X(conninfoFree) X(connectdbParams) X(status) X(errorMessage) X(finish) \
    X(execParams) X(resultStatus) X(resultErrorField) X(getvalue) X(clear)
// clang-format on

// libpq is loaded on first use: linking it and its TLS libraries would slow down every command.
typedef struct {
#define DECLARE_FUNCTION(name) typeof(PQ##name) *name;
    LIBPQ_FUNCTIONS(DECLARE_FUNCTION)
    PGconn *connection;
} Database;

// Each statement takes a record as one JSON parameter, which the server converts to the table's
// column types.
#define RUN_COLUMNS                                                                                \
    "run_id, schema_version, created_at, started_at, finished_at, rccl_sha, rccl_branch, "         \
    "rocm_version, host, hosts, gpu_arch, node_names, num_nodes, gpus_per_node, config_name, "     \
    "config_description, label, tags, env, summary, metadata"
#define TEST_COLUMNS                                                                               \
    "suite, test_name, is_gtest, num_nodes, num_ranks, dtype, exec_mode, nthreads, exit_code, "    \
    "error, log_relpath"
#define ROW_COLUMNS                                                                                \
    "collective, size_bytes, count_elements, dtype, redop, root, place, time_us, algbw_gbs, "      \
    "busbw_gbs, wrong, avg_busbw_gbs"
#define COVERAGE_COLUMNS "regions_pct, functions_pct, lines_pct, branches_pct"

static const char upsert_run[] =
    "INSERT INTO runs (runner_version, " RUN_COLUMNS ") "
    "SELECT $1::jsonb->>'emitter_version', " RUN_COLUMNS
    " FROM jsonb_populate_record(NULL::runs, $1::jsonb) "
    "ON CONFLICT (run_id) DO UPDATE SET finished_at = EXCLUDED.finished_at, "
    "summary = EXCLUDED.summary, ingested_at = now()";
static const char upsert_test[] =
    "INSERT INTO test_results (run_id, test_binary, gpus_per_node, status, "
    "duration_s, " TEST_COLUMNS
    ") SELECT $2::text, $1::jsonb->>'binary', ($1::jsonb->>'num_gpus')::integer, "
    "$1::jsonb->>'result', ($1::jsonb->>'duration')::double precision, " TEST_COLUMNS
    " FROM jsonb_populate_record(NULL::test_results, $1::jsonb) "
    "ON CONFLICT (run_id, suite, test_name) DO UPDATE SET status = EXCLUDED.status, "
    "duration_s = EXCLUDED.duration_s, exit_code = EXCLUDED.exit_code, error = EXCLUDED.error "
    "RETURNING id";
static const char replace_rows[] =
    "WITH deleted AS (DELETE FROM perf_rows WHERE run_id = $2::text AND test_result_id = "
    "$3::bigint) "
    "INSERT INTO perf_rows (run_id, test_result_id, " ROW_COLUMNS ") "
    "SELECT $2::text, $3::bigint, " ROW_COLUMNS
    " FROM jsonb_populate_recordset(NULL::perf_rows, $1::jsonb)";
static const char upsert_coverage[] =
    "INSERT INTO coverage (run_id, raw, " COVERAGE_COLUMNS ") "
    "SELECT $2::text, $1::jsonb, " COVERAGE_COLUMNS
    " FROM jsonb_populate_record(NULL::coverage, $1::jsonb) "
    "ON CONFLICT (run_id) DO UPDATE SET regions_pct = EXCLUDED.regions_pct, "
    "functions_pct = EXCLUDED.functions_pct, lines_pct = EXCLUDED.lines_pct, "
    "branches_pct = EXCLUDED.branches_pct, raw = EXCLUDED.raw";

static bool load_libpq(Database *database, GError **error)
{
    void *library = dlopen("libpq.so.5", RTLD_LAZY);
    bool is_loaded = library != nullptr;
#define LOAD_FUNCTION(name) is_loaded = is_loaded && (database->name = dlsym(library, "PQ" #name));
    LIBPQ_FUNCTIONS(LOAD_FUNCTION)
    return is_loaded || lr_fail(error, "cannot load libpq: %s", dlerror());
}

// libpq quotes parts of the DSN after a prefix with the address, so both are removed.
static bool fail_connection(const Database *database, GError **error)
{
    const char *message = database->errorMessage(database->connection);
    g_autofree char *first_line = g_strndup(message, strcspn(message, "\n"));
    g_autoptr(GRegex) address = g_regex_new("^connection to server .* failed: ", 0, 0, nullptr);
    g_autoptr(GRegex) quoted = g_regex_new("\"(.*\"|.*$)", 0, 0, nullptr);
    g_autofree char *cause = g_regex_replace_literal(address, first_line, -1, 0, "", 0, nullptr);
    g_autofree char *masked =
        cause ? g_regex_replace_literal(quoted, cause, -1, 0, LR_MASK, 0, nullptr) : nullptr;
    return lr_fail(error, "connection failed: %s", masked ?: "unknown cause");
}

// `first_value`, if not null, receives the first column of the first row.
static bool execute_statement(const Database *database, const char *statement,
                              const char *const *parameters, char **first_value, GError **error)
{
    int parameter_count = parameters ? (int)g_strv_length((GStrv)parameters) : 0;
    PGresult *result = database->execParams(database->connection, statement, parameter_count,
                                            nullptr, parameters, nullptr, nullptr, 0);
    ExecStatusType status = database->resultStatus(result);
    bool succeeded = status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK;
    const char *message = database->resultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (succeeded && first_value)
        *first_value = g_strdup(database->getvalue(result, 0, 0));
    else if (!succeeded && message)
        lr_fail(error, "%s", message);
    else if (!succeeded)
        fail_connection(database, error);
    database->clear(result);
    return succeeded;
}

static bool connect_database(Database *database, const char *dsn, int timeout_seconds,
                             GError **error)
{
    // A syntax error's message would quote the DSN.
    PQconninfoOption *options = database->conninfoParse(dsn, nullptr);
    if (!options)
        return lr_fail(error, LR_RCCL_DSN_VARIABLE " is not a valid connection string or URI");
    database->conninfoFree(options);
    g_autofree char *seconds = g_strdup_printf("%d", timeout_seconds);
    g_autofree char *milliseconds = g_strdup_printf("%d", timeout_seconds * 1000);
    database->connection = database->connectdbParams(
        LR_STRV("dbname", "connect_timeout", "tcp_user_timeout", "client_encoding"),
        LR_STRV(dsn, seconds, milliseconds, "UTF8"), true);
    if (database->status(database->connection) != CONNECTION_OK)
        return fail_connection(database, error);
    return execute_statement(database, "BEGIN", nullptr, nullptr, error) &&
           execute_statement(database, "SELECT set_config('statement_timeout', $1, true)",
                             LR_STRV(milliseconds), nullptr, error);
}

static char *format_json(json_t *value)
{
    return json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(15));
}

static bool write_test(const Database *database, const char *run_id, const LrRcclTestRecord *record,
                       GError **error)
{
    g_autofree char *elements = g_strdelimit(g_strchomp(g_strdup(record->rows)), "\n", ',');
    g_autofree char *rows = g_strconcat("[", elements, "]", nullptr);
    g_autofree char *test_id = nullptr;
    return execute_statement(database, upsert_test, LR_STRV(record->test, run_id), &test_id,
                             error) &&
           execute_statement(database, replace_rows, LR_STRV(rows, run_id, test_id), nullptr,
                             error);
}

static bool write_run(const Database *database, json_t *manifest, const GPtrArray *tests,
                      GError **error)
{
    const char *run_id = lr_json_get_string(manifest, "run_id");
    g_autofree char *run = format_json(manifest);
    if (!execute_statement(database, upsert_run, LR_STRV(run), nullptr, error))
        return false;
    LR_FOREACH (LrRcclTestRecord, record, tests)
        if (!write_test(database, run_id, record, error))
            return false;
    json_t *coverage = json_object_get(manifest, "coverage");
    g_autofree char *totals = json_is_object(coverage) ? format_json(coverage) : nullptr;
    return !totals ||
           execute_statement(database, upsert_coverage, LR_STRV(totals, run_id), nullptr, error);
}

bool lr_rccl_push_results(const char *dsn, int timeout_seconds, json_t *manifest,
                          const GPtrArray *tests, GError **error)
{
    if (!dsn || !*dsn)
        return lr_fail(error, LR_RCCL_DSN_VARIABLE " is not set");
    Database database = {};
    if (!load_libpq(&database, error))
        return false;
    bool succeeded = connect_database(&database, dsn, timeout_seconds, error) &&
                     write_run(&database, manifest, tests, error) &&
                     execute_statement(&database, "COMMIT", nullptr, nullptr, error);
    // Closing the connection rolls back an open transaction.
    database.finish(database.connection);
    return succeeded;
}
