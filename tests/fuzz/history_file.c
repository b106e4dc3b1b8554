// Any bytes as a history, through to its findings. tests/fixtures/history-1.db is a first corpus.
#include "history/database.h"
#include "history/history_report.h"
#include "history/trend_analysis.h"
#include "input_file.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
    g_autoptr(GError) error = nullptr;
    g_autoptr(LrHistoryDatabase) database =
        lr_history_database_open(write_input_file("history.db", data, size), false, &error);
    LrHistory *history = database ? lr_history_database_load(database, &error) : nullptr;
    g_assert_true((history == nullptr) == (error != nullptr));
    if (!history)
        return 0;
    lr_history_analyze(history);
    lr_report_free(lr_history_build_report(history));
    return 0;
}
