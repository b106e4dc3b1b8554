#include "parse/signature_scanner.h"

#include "model/table.h"
#include "parse/literal_index.h"
#include "parse/nccl_debug.h"

constexpr guint MAX_SIGNATURES = 128;
constexpr int MAX_HOST_LENGTH = 255;
// One per host of a large job. Past it, only the list of hosts is incomplete.
constexpr guint MAX_MATCHES_PER_SIGNATURE = 4096;
// A signature's text is near the start; this bounds the cost of the regular expressions.
constexpr gsize MAX_SCANNED_BYTES = 2048;

// The host in the prefixes of NCCL, its diagnostics, nccl-tests and UCX.
#define HOST_PATTERN                                                                               \
    "(?<![\\w.:-])(?!\\d{4}-\\d\\d-\\d\\d)(?=[\\d.-]*[A-Za-z])(?<host>[\\w.-]+)"                   \
    "(?::\\d+:\\d+ \\[\\d+\\]|:\\d+ NCCL DIAG|: Test |:\\d+ *:\\d+(?::\\d+)?\\])"

static struct {
    LrLiteralIndex literals;         // a literal's ID is its signature's index plus 1
    GRegex *regexes[MAX_SIGNATURES]; // compiled on first use
    GRegex *host_regex;
} signature_index;

struct LrSignatureScanner {
    GPtrArray *matches;
    GHashTable *distinct_matches;
    guint16 match_counts[MAX_SIGNATURES];
};

static void build_index()
{
    for (const LrLogSignature *signature = lr_log_signatures; signature->code; signature++)
        lr_literal_index_add(&signature_index.literals, signature->literal);
    g_assert(signature_index.literals.count <= MAX_SIGNATURES);
}

static GRegex *get_regex(GRegex **cache, const char *pattern)
{
    if (g_once_init_enter(cache)) {
        GRegex *regex = g_regex_new(pattern, G_REGEX_RAW, 0, nullptr);
        g_assert(regex);
        g_once_init_leave(cache, regex);
    }
    return *cache;
}

static guint hash_match(gconstpointer data)
{
    const LrSignatureMatch *match = data;
    return g_direct_hash(match->signature) ^ g_str_hash(match->host ?: "") ^
           (g_str_hash(match->peer ?: "") * 31);
}

static gboolean are_matches_equal(gconstpointer left, gconstpointer right)
{
    const LrSignatureMatch *a = left, *b = right;
    return a->signature == b->signature && g_strcmp0(a->host, b->host) == 0 &&
           g_strcmp0(a->peer, b->peer) == 0 && g_strcmp0(a->device, b->device) == 0 &&
           g_strcmp0(a->detail, b->detail) == 0;
}

LrSignatureScanner *lr_signature_scanner_new()
{
    static gsize is_indexed;
    if (g_once_init_enter(&is_indexed)) {
        build_index();
        g_once_init_leave(&is_indexed, true);
    }
    return g_new0(LrSignatureScanner, 1);
}

// null for a group that is absent or empty.
static char *fetch_group(const GMatchInfo *info, const char *name)
{
    g_autofree char *text = info ? g_match_info_fetch_named(info, name) : nullptr;
    return text && *text ? lr_format_excerpt(text) : nullptr;
}

// The host of "host:pid:tid [device] NCCL INFO", which is many times cheaper to find than by
// HOST_PATTERN; or null.
static char *find_debug_host(const char *line, gsize length)
{
    const char *level = lr_debug_find_level(line, line + length);
    const char *end = level ? lr_debug_find_host_end(line, level) : nullptr;
    if (!end || level[-2] != ']')
        return nullptr;
    const char *start = end;
    while (start > line && (g_ascii_isalnum(start[-1]) || strchr("_.-", start[-1])))
        start--;
    return g_ascii_isalpha(*start) && end - start <= MAX_HOST_LENGTH ? g_strndup(start, end - start)
                                                                     : nullptr;
}

static char *find_host(const char *line, gsize length)
{
    char *host = find_debug_host(line, length);
    if (host)
        return host;
    g_autoptr(GMatchInfo) info = nullptr;
    GRegex *regex = get_regex(&signature_index.host_regex, HOST_PATTERN);
    bool is_found = g_regex_match_full(regex, line, (gssize)length, 0, 0, &info, nullptr);
    return is_found ? fetch_group(info, "host") : nullptr;
}

static void keep_match(LrSignatureScanner *scanner, guint index, LrSignatureMatch *match)
{
    if (!scanner->matches) {
        scanner->matches = g_ptr_array_new_with_free_func((GDestroyNotify)lr_signature_match_free);
        scanner->distinct_matches = g_hash_table_new(hash_match, are_matches_equal);
    }
    if (g_hash_table_contains(scanner->distinct_matches, match)) {
        lr_signature_match_free(match);
        return;
    }
    g_hash_table_add(scanner->distinct_matches, match);
    g_ptr_array_add(scanner->matches, match);
    scanner->match_counts[index]++;
}

// false if the signature's pattern rejects the line.
static bool apply_signature(LrSignatureScanner *scanner, guint index, const char *line,
                            gsize length, guint64 number)
{
    const LrLogSignature *signature = &lr_log_signatures[index];
    g_autoptr(GMatchInfo) info = nullptr;
    if (signature->pattern &&
        !g_regex_match_full(get_regex(&signature_index.regexes[index], signature->pattern), line,
                            (gssize)length, 0, 0, &info, nullptr))
        return false;
    if (scanner->match_counts[index] == MAX_MATCHES_PER_SIGNATURE)
        return true;
    g_autofree char *status = fetch_group(info, "status");
    LrSignatureMatch *match = g_new(LrSignatureMatch, 1);
    *match = (LrSignatureMatch){
        .signature = signature,
        .line = number,
        .host = find_host(line, length),
        .peer = fetch_group(info, "peer"),
        .device = fetch_group(info, "device"),
        .detail = fetch_group(info, "detail"),
        .status = status ? (int)g_ascii_strtoll(status, nullptr, 10) : -1,
    };
    keep_match(scanner, index, match);
    return true;
}

void lr_signature_scanner_add_line(LrSignatureScanner *scanner, const char *line, guint64 number)
{
    gsize length = strnlen(line, MAX_SCANNED_BYTES);
    const char *end = line + length;
    unsigned _BitInt(MAX_SIGNATURES) candidates = 0;
    for (const char *at = line;
         (at = lr_literal_index_find_candidate(&signature_index.literals, at, end)); at++)
        for (guint id = 0; (id = lr_literal_index_match(&signature_index.literals, at, end, id));)
            candidates |= (typeof(candidates))1 << (id - 1);
    for (; candidates; candidates &= candidates - 1)
        if (apply_signature(scanner, __builtin_ctzg(candidates), line, length, number))
            return;
}

GPtrArray *lr_signature_scanner_finish(LrSignatureScanner *scanner)
{
    GPtrArray *matches = scanner->matches;
    g_clear_pointer(&scanner->distinct_matches, g_hash_table_unref);
    g_free(scanner);
    return matches;
}
