// The input is run.json, a NUL, and the journal. Without a NUL it is the journal alone.
#include "input/run_loader.h"

#include "evaluate/evaluate.h"
#include "input_file.h"
#include "rundir/run_directory.h"

#include <stdint.h>

static const char plain_header[] = "{\"format\": 1, \"command\": \"run\", \"facts\": {}}";
static const char log_text[] =
    "# OSU MPI Latency Test v7.3\n# Size  Latency (us)\n1  1.5\n2  1.6\n";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    write_input_file("log", log_text, strlen(log_text));
    const char *text = (const char *)data, *end = memchr(text, '\0', size);
    const char *journal = end ? end + 1 : text;
    write_input_file(LR_RUN_FILE, end ? text : plain_header,
                     end ? (gsize)(end - text) : strlen(plain_header));
    write_input_file(LR_JOURNAL_FILE, journal, text + size - journal);

    g_autoptr(LrReport) report = lr_report_new();
    g_autoptr(GError) error = nullptr;
    bool was_read = lr_run_load(input_directory, report, &error);
    g_assert_true(was_read == !error);
    if (!was_read)
        return 0;
    lr_evaluate_report(report, nullptr);
    LR_FOREACH (LrTest, test, report->tests)
        g_assert_true(!test->log || (g_str_has_prefix(test->log->path, input_directory) &&
                                     !strstr(test->log->path, "/../")));
    return 0;
}
