#include "input/archive.h"

#include "util/error.h"

#include <archive_entry.h>

// The path is below `directory`, and differs from that of any earlier member.
static char *build_member_path(const char *directory, const char *name, guint64 member_number)
{
    g_auto(GStrv) parts = g_strsplit_set(name ?: "", "/\\", -1);
    GString *path = g_string_new(directory);
    for (char **part = parts; *part; part++)
        if (**part && !g_str_equal(*part, ".") && !g_str_equal(*part, ".."))
            g_string_append_printf(path, "/%s", *part);
    if (path->len == strlen(directory))
        g_string_append(path, "/unnamed");
    if (g_file_test(path->str, G_FILE_TEST_EXISTS))
        g_string_append_printf(path, ".%" G_GUINT64_FORMAT, member_number);
    return g_string_free(path, false);
}

static bool extract_member(LrFileReader *reader, const char *directory, GError **error)
{
    const char *name = archive_entry_pathname(lr_file_reader_get_member(reader));
    g_autofree char *path =
        build_member_path(directory, name, lr_file_reader_get_stats(reader)->member_count + 1);
    g_autofree char *parent = g_path_get_dirname(path);
    if (g_mkdir_with_parents(parent, 0700) != 0)
        return lr_fail_errno(error, "%s: cannot create %s", lr_file_reader_get_source(reader),
                             parent);
    return lr_file_reader_save(reader, path, error);
}

bool lr_archive_extract(LrFileReader *reader, const char *directory, guint *link_count,
                        GError **error)
{
    *link_count = 0;
    for (struct archive_entry *member; (member = lr_file_reader_get_member(reader));) {
        if (archive_entry_filetype(member) == AE_IFLNK || archive_entry_hardlink(member))
            ++*link_count;
        else if (archive_entry_filetype(member) == AE_IFREG &&
                 !extract_member(reader, directory, error))
            return false;
        if (!lr_file_reader_next_member(reader, error))
            return false;
    }
    return true;
}
