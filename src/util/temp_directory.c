#include "util/temp_directory.h"

#include "util/signals.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// A fixed array, because the signal handler reads it.
static gpointer watched_paths[64];

// Uses system calls only: nftw() and opendir() allocate, which a signal handler must not do.
static bool remove_at(int parent_fd, const char *name, dev_t device)
{
    if (unlinkat(parent_fd, name, 0) == 0)
        return true;
    int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    bool can_enter = fd >= 0 && fstat(fd, &status) == 0 && status.st_dev == device;
    alignas(struct dirent64) char buffer[2048];
    for (gssize length; can_enter && (length = getdents64(fd, buffer, sizeof buffer)) > 0;)
        for (gssize offset = 0; offset < length;) {
            const struct dirent64 *entry = (const struct dirent64 *)(buffer + offset);
            offset += entry->d_reclen;
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                remove_at(fd, entry->d_name, device);
        }
    if (fd >= 0)
        close(fd);
    return unlinkat(parent_fd, name, AT_REMOVEDIR) == 0;
}

bool lr_remove_tree(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && remove_at(AT_FDCWD, path, status.st_dev);
}

static void remove_watched_paths()
{
    for (guint i = 0; i < G_N_ELEMENTS(watched_paths); i++) {
        const char *path = g_atomic_pointer_get(&watched_paths[i]);
        if (path)
            lr_remove_tree(path);
    }
}

void lr_temp_path_watch(const char *path)
{
    lr_signals_set_termination_hook(remove_watched_paths);
    for (guint i = 0; i < G_N_ELEMENTS(watched_paths); i++)
        if (g_atomic_pointer_compare_and_exchange(&watched_paths[i], nullptr, (gpointer)path))
            return;
}

void lr_temp_path_unwatch(const char *path)
{
    for (guint i = 0; i < G_N_ELEMENTS(watched_paths); i++)
        g_atomic_pointer_compare_and_exchange(&watched_paths[i], (gpointer)path, nullptr);
}

LrTempDirectory *lr_temp_directory_new(GError **error)
{
    char *path = g_dir_make_tmp("linerate-XXXXXX", error);
    if (path)
        lr_temp_path_watch(path);
    return path;
}

LrTempDirectory *lr_temp_directory_reserve()
{
    g_autofree char *id = g_uuid_string_random();
    char *path = g_strconcat(g_get_tmp_dir(), "/linerate-", id, nullptr);
    lr_temp_path_watch(path);
    return path;
}

void lr_temp_directory_free(LrTempDirectory *directory)
{
    lr_remove_tree(directory);
    lr_temp_path_unwatch(directory);
    g_free(directory);
}
