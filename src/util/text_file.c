#include "util/text_file.h"

#include "util/error.h"
#include "util/format.h"

#include <stdio.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static void set_encoding_error(const char *name, const char *valid_text, GError **error)
{
    guint line = 1;
    const char *line_start = valid_text;
    for (const char *end; (end = strchr(line_start, '\n')); line_start = end + 1)
        line++;
    lr_fail(error, "%s:%u:%ld: not UTF-8 text; save the file as UTF-8", name, line,
            g_utf8_strlen(line_start, -1) + 1);
}

char *lr_text_decode(const char *name, const char *bytes, gsize length, GError **error)
{
    const char *end;
    bool is_valid = g_utf8_validate_len(bytes, length, &end);
    g_autofree char *text = g_strndup(bytes, end - bytes);
    const char *in =
        g_str_has_prefix(text, BYTE_ORDER_MARK) ? text + strlen(BYTE_ORDER_MARK) : text;
    char *out = text;
    for (; *in; in++)
        if (in[0] != '\r' || in[1] != '\n')
            *out++ = *in == '\r' ? '\n' : *in;
    *out = '\0';
    if (is_valid)
        return g_steal_pointer(&text);
    set_encoding_error(name, text, error);
    return nullptr;
}

char *lr_text_file_load(const char *path, gsize max_bytes, GError **error)
{
    FILE *file = fopen(path, "rbe");
    if (!file) {
        lr_fail_errno(error, "cannot read %s", path);
        return nullptr;
    }
    // One read past the limit also bounds pipes and devices. Untouched pages cost nothing.
    g_autofree char *bytes = g_malloc(max_bytes + 1);
    gsize length = fread(bytes, 1, max_bytes + 1, file);
    bool is_read = !ferror(file) || lr_fail_errno(error, "cannot read %s", path);
    fclose(file);
    if (is_read && length > max_bytes)
        is_read = lr_fail(error, "%s is larger than the limit of %s", path,
                          lr_format_size(max_bytes).text);
    return is_read ? lr_text_decode(path, bytes, length, error) : nullptr;
}
