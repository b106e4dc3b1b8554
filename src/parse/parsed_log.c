#include "parse/parsed_log.h"

void lr_parsed_log_free(LrParsedLog *log)
{
    g_ptr_array_unref(log->tables);
    g_clear_pointer(&log->outside, lr_table_free);
    g_clear_pointer(&log->signature_matches, g_ptr_array_unref);
    g_free(log);
}
