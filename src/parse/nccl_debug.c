#include "parse/nccl_debug.h"

#include "parse/cell.h"
#include "parse/line_prefix.h"
#include "parse/nccl_info_parser.h"

typedef guchar Bytes __attribute__((vector_size(16)));

const char *lr_debug_find_level(const char *line, const char *end)
{
    for (const char *at = line;
         (at = memchr(at, 'N', end - at)) && end - at >= LR_DEBUG_LEVEL_LENGTH; at++)
        if (memcmp(at, "NCCL ", 5) == 0 &&
            (memcmp(at + 5, "INFO ", 5) == 0 || memcmp(at + 5, "WARN ", 5) == 0 ||
             memcmp(at + 5, "ATTN ", 5) == 0 || memcmp(at + 5, "TRACE", 5) == 0 ||
             memcmp(at + 5, "CALL ", 5) == 0))
            return at;
    return nullptr;
}

const char *lr_debug_find_host_end(const char *line, const char *level)
{
    const char *at = level;
    while (at > line && *at != '[')
        at--;
    at = at > line ? at - 1 : level - (level > line);
    if (*at != ' ')
        return nullptr;
    for (int id = 0; id < 2; id++) {
        while (at > line && (guchar)(at[-1] - '0') <= 9)
            at--;
        if (at == line || at[-1] != ':')
            return nullptr;
        at--;
    }
    return at;
}

// Whether the message of an INFO line starts like one that a log signature is about.
static bool may_match_signature(const char *message)
{
    switch (*message) {
    case 'C':
        // Every connection has a line per channel, and the first channel shows its transport.
        return lr_skip_prefix(message, "Channel 00") ||
               lr_skip_prefix(message, "Connected all rings") ||
               lr_skip_prefix(message, "Could not open");
    case 'F':
        return lr_skip_prefix(message, "Failed to open");
    case 'G':
        return lr_skip_prefix(message, "GPU Direct RDMA Disabled");
    case 'H':
        return lr_skip_prefix(message, "HINT:");
    case 'N':
        return lr_skip_prefix(message, "NET/IB :") || lr_skip_prefix(message, "NET/OFI ");
    default:
        return false;
    }
}

bool lr_debug_is_relevant(const char *level)
{
    const char *message = level + LR_DEBUG_LEVEL_LENGTH;
    return level[5] == 'W' || level[5] == 'A' || lr_nccl_info_may_parse(message) ||
           may_match_signature(message);
}

static Bytes load_bytes(const void *source)
{
    Bytes bytes;
    memcpy(&bytes, source, sizeof bytes);
    return bytes;
}

static Bytes find_mismatches(const char *line, const LrDebugPrefix *prefix, gsize offset)
{
    return (Bytes)(load_bytes(line + offset) - load_bytes(prefix->minimum + offset) >
                   load_bytes(prefix->range + offset));
}

static inline bool repeats_prefix(const char *line, const char *end, const LrDebugPrefix *prefix)
{
    if (!prefix->length || prefix->length > (gsize)(end - line))
        return false;
    gsize last = prefix->length - sizeof(Bytes);
    Bytes mismatches = find_mismatches(line, prefix, last);
    for (gsize offset = 0; offset < last; offset += sizeof(Bytes))
        mismatches |= find_mismatches(line, prefix, offset);
    guint64 halves[2];
    memcpy(halves, &mismatches, sizeof halves);
    return !(halves[0] | halves[1]);
}

void lr_debug_cache_prefix(LrDebugPrefixCache *prefixes, const char *line, const char *level)
{
    gsize length = level + LR_DEBUG_LEVEL_LENGTH - line;
    if (length < sizeof(Bytes) || length > sizeof prefixes->prefixes[0].minimum)
        return;
    prefixes->latest = (prefixes->latest + LR_DEBUG_PREFIX_COUNT - 1) % LR_DEBUG_PREFIX_COUNT;
    LrDebugPrefix *prefix = &prefixes->prefixes[prefixes->latest];
    prefix->length = length;
    for (gsize i = 0; i < length; i++) {
        bool is_digit = (guchar)(line[i] - '0') <= 9;
        prefix->minimum[i] = is_digit ? '0' : (guchar)line[i];
        prefix->range[i] = is_digit ? 9 : 0;
    }
}

// Recognizes the most frequent irrelevant messages in two comparisons: those of each channel after
// the first, and of each call.
static inline bool is_bulk_message(const char *message, const char *end)
{
    if (end - message < 16)
        return false;
    return memcmp(message, "Channel ", 8) == 0 ? memcmp(message + 8, "00", 2) != 0
                                               : memcmp(message, "AllReduce: opCou", 16) == 0;
}

// Returns the length of the cached prefix that `line` repeats; or 0.
static inline gsize match_cached_prefix(LrDebugPrefixCache *prefixes, const char *line,
                                        const char *end)
{
    for (guint i = 0; i < LR_DEBUG_PREFIX_COUNT; i++) {
        guint index = (prefixes->latest + i) % LR_DEBUG_PREFIX_COUNT;
        if (repeats_prefix(line, end, &prefixes->prefixes[index])) {
            prefixes->latest = index;
            return prefixes->prefixes[index].length;
        }
    }
    return 0;
}

const char *lr_debug_skip_lines(LrDebugPrefixCache *prefixes, const char *bytes, const char *end,
                                guint64 *line_count)
{
    for (gsize length; (length = match_cached_prefix(prefixes, bytes, end)); ++*line_count) {
        const char *message = bytes + length, *level = message - LR_DEBUG_LEVEL_LENGTH;
        const char *newline = memchr(message, '\n', end - message);
        if (!newline || (!(level[5] == 'I' && is_bulk_message(message, newline)) &&
                         lr_debug_is_relevant(level)))
            break;
        bytes = newline + 1;
    }
    return bytes;
}

bool lr_debug_can_skip(LrDebugPrefixCache *prefixes, const char *line, const char *end)
{
    gsize length = match_cached_prefix(prefixes, line, end);
    if (length)
        return !lr_debug_is_relevant(line + length - LR_DEBUG_LEVEL_LENGTH);
    const char *level = lr_debug_find_level(line, end);
    if (!level || lr_debug_is_relevant(level))
        return false;
    // The first space after the prefixes must be the one before the device.
    const char *text = lr_skip_prefix(lr_prefix_skip(line, nullptr), "");
    const char *space = text < level ? memchr(text, ' ', level - text) : nullptr;
    if (!space || level - space > 6 || space[1] != '[')
        return false;
    // A row's cell may precede the host name, and invalid bytes may precede that.
    if (!g_ascii_isalpha(*text) || lr_cell_measure_leading(text))
        return false;
    lr_debug_cache_prefix(prefixes, line, level);
    return true;
}
