// The records are those of PKWARE's APPNOTE.TXT, section 4.3.
#include "report/zip_writer.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

constexpr guint CHUNK_BYTES = 128 * 1024;
constexpr guint DEFLATE_VERSION = 20;
constexpr guint ZIP64_VERSION = 45;
constexpr guint MADE_ON_UNIX = 3 << 8;
constexpr guint FLAG_DATA_DESCRIPTOR = 1 << 3;
constexpr guint FLAG_UTF8 = 1 << 11;
constexpr guint METHOD_DEFLATE = 8;
constexpr guint ZIP64_EXTRA_ID = 1;
constexpr guint32 REGULAR_FILE_MODE = 0100644;

typedef struct {
    guint64 offset; // of its local header
    guint64 size, compressed_size;
    guint32 crc;
} Member;

struct LrZipWriter {
    LrSink member_sink; // receives the content of `member`
    Member member;
    LrSink *file;
    guint64 drained_bytes;
    GString *buffer; // not yet written to `file`
    GString *directory;
    guint64 member_count;
    guint32 dos_time;
    struct isal_zstream stream;
    alignas(16) guint8 level_buffer[ISAL_DEF_LVL1_DEFAULT];
};

// Little-endian. A value that does not fit becomes all ones, which refers to a ZIP64 field.
static void append_field(GString *out, gsize byte_count, guint64 value)
{
    guint64 bytes = GUINT64_TO_LE(MIN(value, G_MAXUINT64 >> (64 - 8 * byte_count)));
    g_string_append_len(out, (const char *)&bytes, (gssize)byte_count);
}

// The fields that a local header and a directory entry share.
static void append_member_fields(GString *out, guint32 dos_time, const Member *member,
                                 const char *name, gsize zip64_length)
{
    append_field(out, 2, zip64_length ? ZIP64_VERSION : DEFLATE_VERSION);
    append_field(out, 2, FLAG_DATA_DESCRIPTOR | FLAG_UTF8);
    append_field(out, 2, METHOD_DEFLATE);
    append_field(out, 4, dos_time);
    append_field(out, 4, member->crc);
    append_field(out, 4, member->compressed_size);
    append_field(out, 4, member->size);
    append_field(out, 2, strlen(name));
    append_field(out, 2, zip64_length);
}

// The checksum and sizes are not known yet, and follow in the data descriptor.
static void append_local_header(LrZipWriter *zip, const char *name)
{
    GString *out = g_string_append(zip->buffer, "PK\3\4");
    append_member_fields(out, zip->dos_time, &(Member){}, name, 0);
    g_string_append(out, name);
}

// Readers of streams, such as Java's, expect sizes of 8 bytes only where 4 are too few.
static void append_data_descriptor(LrZipWriter *zip)
{
    const Member *member = &zip->member;
    gsize byte_count = MAX(member->size, member->compressed_size) >= G_MAXUINT32 ? 8 : 4;
    GString *out = g_string_append(zip->buffer, "PK\7\10");
    append_field(out, 4, member->crc);
    append_field(out, byte_count, member->compressed_size);
    append_field(out, byte_count, member->size);
}

static void append_directory_entry(LrZipWriter *zip, const char *name)
{
    const Member *member = &zip->member;
    const guint64 values[] = {member->size, member->compressed_size, member->offset};
    g_autoptr(GString) zip64 = g_string_new(nullptr);
    for (guint i = 0; i < G_N_ELEMENTS(values); i++)
        if (values[i] >= G_MAXUINT32)
            append_field(zip64, 8, values[i]);

    GString *out = g_string_append(zip->directory, "PK\1\2");
    append_field(out, 2, MADE_ON_UNIX | ZIP64_VERSION);
    append_member_fields(out, zip->dos_time, member, name, zip64->len ? 4 + zip64->len : 0);
    append_field(out, 6, 0); // comment length, disk number, internal attributes
    append_field(out, 4, REGULAR_FILE_MODE << 16);
    append_field(out, 4, member->offset);
    g_string_append(out, name);
    if (zip64->len) {
        append_field(out, 2, ZIP64_EXTRA_ID);
        append_field(out, 2, zip64->len);
        g_string_append_len(out, zip64->str, (gssize)zip64->len);
    }
    zip->member_count++;
}

static void append_end_records(const LrZipWriter *zip, guint64 directory_offset, GString *out)
{
    guint64 directory_size = zip->directory->len, end_offset = directory_offset + directory_size;
    if (zip->member_count >= G_MAXUINT16 || end_offset >= G_MAXUINT32) {
        g_string_append(out, "PK\6\6");
        append_field(out, 8, 44); // the size of the rest of this record
        append_field(out, 2, MADE_ON_UNIX | ZIP64_VERSION);
        append_field(out, 2, ZIP64_VERSION);
        append_field(out, 8, 0); // disk numbers
        append_field(out, 8, zip->member_count);
        append_field(out, 8, zip->member_count);
        append_field(out, 8, directory_size);
        append_field(out, 8, directory_offset);
        g_string_append(out, "PK\6\7");
        append_field(out, 4, 0); // disk number
        append_field(out, 8, end_offset);
        append_field(out, 4, 1); // disk count
    }
    g_string_append(out, "PK\5\6");
    append_field(out, 4, 0); // disk numbers
    append_field(out, 2, zip->member_count);
    append_field(out, 2, zip->member_count);
    append_field(out, 4, directory_size);
    append_field(out, 4, directory_offset);
    append_field(out, 2, 0); // comment length
}

static guint64 get_offset(const LrZipWriter *zip)
{
    return zip->drained_bytes + zip->buffer->len;
}

// Consumes the input of `zip->stream`; with end_of_stream, also completes its output.
static bool deflate_input(LrZipWriter *zip, GError **error)
{
    struct isal_zstream *stream = &zip->stream;
    while (stream->end_of_stream ? stream->internal_state.state != ZSTATE_END : stream->avail_in) {
        gsize start = zip->buffer->len;
        stream->next_out =
            (guint8 *)g_string_set_size(zip->buffer, start + CHUNK_BYTES)->str + start;
        stream->avail_out = CHUNK_BYTES;
        int status = isal_deflate(stream);
        if (status != COMP_OK)
            return lr_fail(error, "cannot compress a ZIP member: isal_deflate returned %d", status);
        g_string_truncate(zip->buffer, zip->buffer->len - stream->avail_out);
        zip->member.compressed_size += zip->buffer->len - start;
        if (zip->buffer->len < CHUNK_BYTES)
            continue;
        zip->drained_bytes += zip->buffer->len;
        if (!lr_sink_drain(zip->file, zip->buffer, error))
            return false;
    }
    return true;
}

static bool write_to_member(LrSink *sink, const char *bytes, gsize length, GError **error)
{
    LrZipWriter *zip = (LrZipWriter *)sink;
    zip->member.size += length;
    zip->member.crc = crc32_gzip_refl(zip->member.crc, (const guint8 *)bytes, length);
    // avail_in has 32 bits.
    for (gsize offset = 0; offset < length; offset += G_MAXINT32) {
        zip->stream.next_in = (guint8 *)bytes + offset;
        zip->stream.avail_in = MIN(length - offset, G_MAXINT32);
        if (!deflate_input(zip, error))
            return false;
    }
    return true;
}

static guint32 get_dos_time()
{
    struct tm now;
    localtime_r(&(time_t){time(nullptr)}, &now);
    guint32 date = MAX(now.tm_year - 80, 0) << 9 | (now.tm_mon + 1) << 5 | now.tm_mday;
    return date << 16 | now.tm_hour << 11 | now.tm_min << 5 | now.tm_sec / 2;
}

LrZipWriter *lr_zip_writer_new(LrSink *file)
{
    LrZipWriter *zip = g_new0(LrZipWriter, 1);
    zip->member_sink.write = write_to_member;
    zip->file = file;
    zip->buffer = g_string_new(nullptr);
    zip->directory = g_string_new(nullptr);
    zip->dos_time = get_dos_time();
    return zip;
}

void lr_zip_writer_free(LrZipWriter *zip)
{
    g_string_free(zip->buffer, true);
    g_string_free(zip->directory, true);
    g_free(zip);
}

bool lr_zip_writer_add(LrZipWriter *zip, const char *name, LrWriteFunc produce, gconstpointer data,
                       GError **error)
{
    zip->member = (Member){.offset = get_offset(zip)};
    append_local_header(zip, name);
    isal_deflate_init(&zip->stream);
    zip->stream.level = 1;
    zip->stream.level_buf = zip->level_buffer;
    zip->stream.level_buf_size = sizeof zip->level_buffer;
    if (!produce(&zip->member_sink, data, error))
        return false;
    zip->stream.avail_in = 0;
    zip->stream.end_of_stream = true;
    if (!deflate_input(zip, error))
        return false;
    append_data_descriptor(zip);
    append_directory_entry(zip, name);
    return true;
}

bool lr_zip_writer_finish(LrZipWriter *zip, GError **error)
{
    append_end_records(zip, get_offset(zip), zip->directory);
    return lr_sink_drain(zip->file, zip->buffer, error) &&
           lr_sink_drain(zip->file, zip->directory, error);
}
