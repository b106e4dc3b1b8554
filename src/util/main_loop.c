#include "util/main_loop.h"

void lr_wait_until(LrConditionFunc condition, gpointer data)
{
    while (!condition(data))
        g_main_context_iteration(nullptr, true);
}

static bool is_flag_set(gpointer flag)
{
    return *(bool *)flag;
}

void lr_wait_for_flag(bool *flag)
{
    lr_wait_until(is_flag_set, flag);
}
