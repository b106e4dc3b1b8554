#include "model/fabric/pair_log.h"

LrPairLog *lr_pair_log_new()
{
    LrPairLog *log = g_new0(LrPairLog, 1);
    log->measurements = g_array_new(false, false, sizeof(LrPairMeasurement));
    log->events = g_array_new(false, false, sizeof(LrRankEvent));
    return log;
}

void lr_pair_log_free(LrPairLog *log)
{
    g_array_unref(log->measurements);
    g_array_unref(log->events);
    g_free(log->launcher_error);
    g_free(log);
}
