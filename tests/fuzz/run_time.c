// Any bytes as the start of a log, and as its path.
#include "history/run_time.h"

#include "input_file.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
    lr_find_log_time(write_input_file("input.log", data, size));
    g_autofree char *path = g_strndup(size ? (const char *)data : "", size);
    gsize end;
    if (lr_find_path_time(path, &end))
        g_assert_true(end <= strlen(path) && strchr("/", path[end]));
    return 0;
}
