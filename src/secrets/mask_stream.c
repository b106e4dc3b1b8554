#include "secrets/mask_stream.h"

#include "secrets/private_key.h"

// A longer line is split, at a space if it has one near the end.
constexpr int MAX_LINE_BYTES = 16 << 20;

static const char *find_line_end(const char *bytes, gsize length)
{
    return memrchr(bytes, '\n', length) ?: memrchr(bytes, '\r', length);
}

// The length of the part of `buffer` that no later byte can affect.
static gsize measure_complete_part(const GString *buffer, gsize new_length)
{
    const char *new_bytes = buffer->str + buffer->len - new_length;
    const char *end = find_line_end(new_bytes, new_length);
    if (!end && buffer->len < MAX_LINE_BYTES)
        return 0;
    if (!end)
        end = memrchr(new_bytes, ' ', new_length) ?: new_bytes + new_length - 1;
    gsize length = end + 1 - buffer->str;
    const char *key = lr_private_key_find_unterminated(buffer->str, length);
    if (!key)
        return length;
    end = find_line_end(buffer->str, key - buffer->str);
    return end ? end + 1 - buffer->str : 0;
}

bool lr_mask_stream_feed(GString *buffer, const char *bytes, gsize length, LrLinesFunc func,
                         gpointer data, GError **error)
{
    g_string_append_len(buffer, bytes, (gssize)length);
    gsize complete_length = measure_complete_part(buffer, length);
    if (!complete_length)
        return true;
    g_autoptr(GString) rest =
        g_string_new_len(buffer->str + complete_length, (gssize)(buffer->len - complete_length));
    bool is_consumed = func(g_string_truncate(buffer, complete_length), data, error);
    g_string_append_len(g_string_truncate(buffer, 0), rest->str, (gssize)rest->len);
    return is_consumed;
}
