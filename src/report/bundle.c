#include "report/bundle.h"

#include "report/file_links.h"
#include "report/zip_writer.h"
#include "rundir/output_files.h"
#include "rundir/report_settings.h"
#include "secrets/mask_file.h"

#include <nettle/base16.h>
#include <nettle/sha2.h>

typedef struct {
    const LrReportView *view;
    const GPtrArray *files;
    const LrWriteOptions *options;
} Contents;

typedef struct {
    LrZipWriter *writer;
    GString *sums;
} Zip;

// Passes what `write` produces on to `member`, and computes its checksum.
typedef struct {
    LrSink sink;
    LrSink *member;
    LrWriteFunc write;
    gconstpointer data;
    struct sha256_ctx context; // Nettle's uses the CPU's instructions: five times GLib's speed
} Checksum;

static bool update_checksum(LrSink *sink, const char *bytes, gsize length, GError **error)
{
    Checksum *checksum = (Checksum *)sink;
    sha256_update(&checksum->context, length, (const uint8_t *)bytes);
    return checksum->member->write(checksum->member, bytes, length, error);
}

static bool write_with_checksum(LrSink *member, gconstpointer data, GError **error)
{
    Checksum *checksum = (Checksum *)data;
    checksum->member = member;
    return checksum->write(&checksum->sink, checksum->data, error);
}

static bool add_member(Zip *zip, const char *name, LrWriteFunc write, gconstpointer data,
                       GError **error)
{
    Checksum checksum = {{update_checksum}, .write = write, .data = data};
    sha256_init(&checksum.context);
    if (!lr_zip_writer_add(zip->writer, name, write_with_checksum, &checksum, error))
        return false;
    uint8_t digest[SHA256_DIGEST_SIZE];
    char hex[BASE16_ENCODE_LENGTH(sizeof digest) + 1] = "";
    sha256_digest(&checksum.context, sizeof digest, digest);
    base16_encode_update(hex, sizeof digest, digest);
    g_string_append_printf(zip->sums, "%s  %s\n", hex, name);
    return true;
}

typedef struct {
    const LrSecrets *secrets;
    const LrFile *file;
} MaskedFile;

static bool write_file(LrSink *sink, gconstpointer data, GError **error)
{
    const MaskedFile *masked = data;
    return lr_secrets_write_masked_file(masked->secrets, masked->file, sink, error);
}

static bool write_text(LrSink *sink, gconstpointer text, GError **error)
{
    return sink->write(sink, text, strlen(text), error);
}

// An output without links is identical in the output directory, and is copied from there.
static bool add_output(Zip *zip, const LrOutput *output, const Contents *contents, GError **error)
{
    if (output->has_links)
        return add_member(zip, output->name, output->write, contents->view, error);
    g_autofree char *path =
        g_build_filename(contents->options->output_directory, output->name, nullptr);
    const LrFile written_file = {.role = LR_FILE_RECORD, .path = path};
    return add_member(zip, output->name, write_file,
                      &(MaskedFile){contents->view->secrets, &written_file}, error);
}

static bool add_members(Zip *zip, const Contents *contents, GError **error)
{
    const LrReportView *view = contents->view;
    for (const LrOutput *output = lr_outputs; output->name; output++)
        if (lr_output_is_present(output, view->report) && !add_output(zip, output, contents, error))
            return false;

    const LrReportSettings settings = {view->report,
                                       view->report->files,
                                       contents->options->baseline,
                                       contents->options->view.group_by,
                                       contents->options->view.labels,
                                       contents->options->operation,
                                       view->links};
    if (!add_member(zip, LR_REPORT_SETTINGS_FILE, lr_report_settings_write, &settings, error))
        return false;

    g_autoptr(GHashTable) added = g_hash_table_new(g_str_hash, g_str_equal);
    LR_FOREACH (LrFile, file, contents->files) {
        const char *link = lr_report_view_get_link(view, file);
        if (g_hash_table_add(added, (gpointer)link) &&
            !add_member(zip, link, write_file, &(MaskedFile){view->secrets, file}, error))
            return false;
    }
    return lr_zip_writer_add(zip->writer, LR_CHECKSUMS_FILE, write_text, zip->sums->str, error);
}

static bool write_zip(LrSink *file, gconstpointer contents, GError **error)
{
    g_autoptr(GString) sums = g_string_new(nullptr);
    g_autoptr(LrZipWriter) writer = lr_zip_writer_new(file);
    return add_members(&(Zip){writer, sums}, contents, error) &&
           lr_zip_writer_finish(writer, error);
}

bool lr_bundle_write(const LrReportView *view, const GPtrArray *files,
                     const LrWriteOptions *options, GError **error)
{
    g_autoptr(GHashTable) links = lr_links_new_for_bundle(files, options);
    LrReportView bundled = *view;
    bundled.links = links;
    g_autofree char *path = g_build_filename(options->output_directory, LR_BUNDLE_FILE, nullptr);
    return lr_write_atomically(path, write_zip, &(Contents){&bundled, files, options}, error);
}
