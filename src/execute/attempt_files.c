#include "execute/attempt_files.h"

#include "rundir/run_directory.h"

#include <errno.h>
#include <glib/gstdio.h>

constexpr int MAX_STEM_LENGTH = 100;

void lr_attempt_files_clear(LrAttemptFiles *files)
{
    if (files->spare_directory)
        g_rmdir(files->spare_directory);
    g_clear_pointer(&files->spare_directory, g_free);
    g_clear_pointer(&files->output_directory, g_free);
}

char *lr_attempt_files_build_log_path(const LrAttemptFiles *files, const char *stem,
                                      guint setup_number)
{
    if (setup_number == 0)
        return g_strdup_printf("%s/" LR_LOGS "/%s.log", files->output_directory, stem);
    return g_strdup_printf("%s/" LR_LOGS "/%s.setup%u.log", files->output_directory, stem,
                           setup_number);
}

char *lr_attempt_files_build_artifacts_path(const LrAttemptFiles *files, const char *stem)
{
    return g_build_filename(files->output_directory, LR_ARTIFACTS, stem, nullptr);
}

const char *lr_attempt_files_get_relative_path(const LrAttemptFiles *files, const char *path)
{
    return path ? path + strlen(files->output_directory) + 1 : nullptr;
}

static bool has_log(const LrAttemptFiles *files, const char *stem, guint setup_number)
{
    g_autofree char *path = lr_attempt_files_build_log_path(files, stem, setup_number);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

char *lr_attempt_files_choose_stem(const LrAttemptFiles *files, guint position, const char *title,
                                   bool has_setup_commands)
{
    GString *stem = g_string_new(nullptr);
    g_string_printf(stem, "%04u_", position);
    for (const char *c = title; *c && stem->len < MAX_STEM_LENGTH; c++) {
        bool is_safe = g_ascii_isalnum(*c) || strchr("_.-", *c);
        if (is_safe || stem->str[stem->len - 1] != '_')
            g_string_append_c(stem, is_safe ? *c : '_');
    }
    gsize length = stem->len;
    for (guint attempt = 2;
         has_log(files, stem->str, 0) || (has_setup_commands && has_log(files, stem->str, 1));
         attempt++)
        g_string_append_printf(g_string_truncate(stem, length), ".%u", attempt);
    return g_string_free(stem, false);
}

// Most tests leave no artifacts, and mkdir() plus rmdir() can cost more than the rest of a test's
// overhead. So an empty directory is renamed and reused.
bool lr_attempt_files_create_artifacts(LrAttemptFiles *files, const char *path, GError **error)
{
    if (files->spare_directory && g_rename(files->spare_directory, path) == 0) {
        g_clear_pointer(&files->spare_directory, g_free);
        return true;
    }
    return g_mkdir(path, 0777) == 0 || errno == EEXIST ||
           lr_fail_errno(error, "cannot create %s", path);
}

void lr_attempt_files_release_artifacts(LrAttemptFiles *files, char **path, bool is_local)
{
    // On a network file system, a listing may not yet show what another host wrote.
    g_autoptr(GDir) entries =
        is_local && !files->spare_directory ? g_dir_open(*path, 0, nullptr) : nullptr;
    if (entries && !g_dir_read_name(entries))
        files->spare_directory = g_steal_pointer(path);
    else if (g_rmdir(*path) == 0)
        g_clear_pointer(path, g_free);
}
