#include "provider/report_retention.h"

#include "util/log.h"
#include "util/temp_directory.h"

#include <sys/stat.h>

#define MARKER ".rotated"

typedef struct {
    char *path;
    struct timespec marker_time;
} Directory;

static void directory_clear(gpointer directory)
{
    g_free(((Directory *)directory)->path);
}

static int compare_by_age(gconstpointer left, gconstpointer right)
{
    const struct timespec *a = &((const Directory *)left)->marker_time;
    const struct timespec *b = &((const Directory *)right)->marker_time;
    if (a->tv_sec != b->tv_sec)
        return a->tv_sec > b->tv_sec ? -1 : 1;
    return (int)(b->tv_nsec - a->tv_nsec);
}

bool lr_report_retention_apply(const char *directory, guint keep_count, GError **error)
{
    g_autofree char *current = g_canonicalize_filename(directory, nullptr);
    g_autofree char *current_marker = g_build_filename(current, MARKER, nullptr);
    g_autofree char *parent = g_path_get_dirname(current);
    g_autoptr(GDir) siblings = g_dir_open(parent, 0, error);
    if (!siblings ||
        !g_file_set_contents(current_marker,
                             "Delete this file to keep the directory permanently.\n", -1, error))
        return false;

    g_autoptr(GArray) others = g_array_new(false, false, sizeof(Directory));
    g_array_set_clear_func(others, directory_clear);
    for (const char *name; (name = g_dir_read_name(siblings));) {
        g_autofree char *path = g_build_filename(parent, name, nullptr);
        g_autofree char *marker = g_build_filename(path, MARKER, nullptr);
        struct stat status;
        if (g_str_equal(path, current) || g_file_test(path, G_FILE_TEST_IS_SYMLINK) ||
            stat(marker, &status) != 0)
            continue;
        Directory other = {g_steal_pointer(&path), status.st_mtim};
        g_array_append_val(others, other);
    }
    g_array_sort(others, compare_by_age);
    for (guint i = keep_count - 1; i < others->len; i++) {
        const char *path = g_array_index(others, Directory, i).path;
        if (!lr_remove_tree(path))
            lr_log_message("warning: cannot delete the old report %s", path);
    }
    return true;
}
