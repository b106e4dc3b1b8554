#include "rundir/inventory_directory.h"

#include "model/criteria_parse.h"
#include "rundir/run_directory.h"
#include "util/temp_directory.h"

#include <glib/gstdio.h>

#define HARDWARE_FILE "hardware.json"
#define PARTIAL_DIRECTORY "partial"
#define LOG_SUFFIX ".log"
constexpr int MAX_HARDWARE_MIB = 1;

// Null if `text` is not the encoding of valid UTF-8.
static const char *intern_decoded(const char *text, const char *end)
{
    g_autofree char *decoded = g_uri_unescape_segment(text, end, nullptr);
    return decoded && *decoded && g_utf8_validate(decoded, -1, nullptr) ? lr_intern_string(decoded)
                                                                        : nullptr;
}

// `name` is relative to the inventory directory. `previous` is that of the last log, or null.
static bool add_log(LrInventory *inventory, LrFile *file, const char *name, const char *previous)
{
    const char *slash = strchr(name, '/');
    if (!g_ascii_isdigit(*name) || !slash || !g_str_has_suffix(name, LOG_SUFFIX))
        return false;
    const char *node = intern_decoded(slash + 1, name + strlen(name) - strlen(LOG_SUFFIX));
    if (!node)
        return false;
    if (!previous || strncmp(previous, name, slash + 1 - name) != 0) {
        const char *dash = memchr(name, '-', slash - name);
        lr_inventory_add_snapshot(inventory, dash ? intern_decoded(dash + 1, slash) : nullptr);
    }
    const LrSnapshot *snapshot = inventory->snapshots->pdata[inventory->snapshots->len - 1];
    g_hash_table_insert(snapshot->logs, (gpointer)node, file);
    return true;
}

static int compare_files_by_snapshot(gconstpointer left, gconstpointer right)
{
    guint64 a = g_ascii_strtoull((*(LrFile *const *)left)->title, nullptr, 10);
    guint64 b = g_ascii_strtoull((*(LrFile *const *)right)->title, nullptr, 10);
    return (a > b) - (a < b);
}

static bool load_stated_hardware(const char *directory, LrInventory *inventory, GError **error)
{
    g_autoptr(json_t) hardware = lr_run_directory_load_object(
        directory, LR_INVENTORY "/" HARDWARE_FILE, MAX_HARDWARE_MIB, error);
    if (!hardware)
        return false;
    g_autoptr(json_t) level = json_pack("{s:O}", "hardware", hardware);
    g_autoptr(LrCriteria) criteria = lr_criteria_parse(level, nullptr, nullptr, nullptr);
    if (criteria->error_message)
        return lr_fail(error, "%s/" LR_INVENTORY "/" HARDWARE_FILE ": corrupt: %s", directory,
                       criteria->error_message);
    if (json_object_size(hardware))
        inventory->stated_hardware = g_steal_pointer(&hardware);
    return true;
}

bool lr_run_read_inventory(const char *directory, GPtrArray *files, LrInventory **result,
                           GError **error)
{
    *result = nullptr;
    g_autoptr(LrInventory) inventory = lr_inventory_new();
    g_autoptr(GPtrArray) listed = g_ptr_array_new();
    lr_run_directory_list(directory, LR_INVENTORY, LR_FILE_LOG, nullptr, listed);
    g_ptr_array_sort(listed, compare_files_by_snapshot);
    g_autofree char *previous = nullptr;
    LR_FOREACH (LrFile, file, listed) {
        if (g_str_equal(file->title, HARDWARE_FILE)) {
            file->role = LR_FILE_RECORD;
        } else if (add_log(inventory, file, file->title, previous)) {
            g_free(previous);
            previous = g_strdup(file->title);
        } else {
            lr_file_free(file);
            continue;
        }
        g_autofree char *name = file->title;
        file->title = g_strconcat(LR_INVENTORY "/", name, nullptr);
        g_ptr_array_add(files, file);
    }
    if (!inventory->snapshots->len)
        return true;
    if (!load_stated_hardware(directory, inventory, error))
        return false;
    *result = g_steal_pointer(&inventory);
    return true;
}

char *lr_run_begin_snapshot(const char *directory, GError **error)
{
    g_autofree char *parent = g_build_filename(directory, LR_INVENTORY, nullptr);
    g_autofree char *path = g_build_filename(parent, PARTIAL_DIRECTORY, nullptr);
    if (g_file_test(parent, G_FILE_TEST_IS_SYMLINK)) {
        lr_fail(error, "%s is a symbolic link, which a run directory may not contain", parent);
        return nullptr;
    }
    lr_remove_tree(path);
    if (g_mkdir_with_parents(path, 0777) == 0)
        return g_steal_pointer(&path);
    lr_fail_errno(error, "cannot create %s", path);
    return nullptr;
}

char *lr_snapshot_build_log_path(const char *snapshot_path, const char *node)
{
    g_autofree char *name = g_uri_escape_string(node, nullptr, true);
    return g_strconcat(snapshot_path, "/", name, LOG_SUFFIX, nullptr);
}

bool lr_run_commit_snapshot(const char *directory, guint index, const char *stage, GError **error)
{
    g_autofree char *name = g_uri_escape_string(stage ?: "", nullptr, true);
    g_autofree char *source = g_build_filename(directory, LR_INVENTORY, PARTIAL_DIRECTORY, nullptr);
    g_autofree char *target =
        g_strdup_printf("%s/" LR_INVENTORY "/%03u%s%s", directory, index, stage ? "-" : "", name);
    return g_rename(source, target) == 0 || lr_fail_errno(error, "cannot create %s", target);
}

bool lr_run_write_stated_hardware(const char *directory, json_t *hardware, GError **error)
{
    g_autofree char *path = g_build_filename(directory, LR_INVENTORY, HARDWARE_FILE, nullptr);
    g_autoptr(json_t) record = json_incref(hardware) ?: json_object();
    return json_dump_file(record, path, JSON_INDENT(2)) == 0 ||
           lr_fail_errno(error, "cannot write %s", path);
}
