#include "util/hostlist.h"

#include <string.h>

constexpr int MAX_NAME = 253;
constexpr int MAX_DIGITS = 18;
#define DIGITS "0123456789"
#define BLANKS " \t\r\n"
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z DIGITS "._-"

typedef struct {
    GPtrArray *names;
    GHashTable *seen;
    guint count; // with repeats, so that they too are bounded
    GString *name;
} Hosts;

static void hosts_clear(Hosts *hosts)
{
    g_ptr_array_unref(hosts->names);
    g_hash_table_unref(hosts->seen);
    g_string_free(hosts->name, true);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Hosts, hosts_clear)

static Hosts hosts_new()
{
    return (Hosts){.names = g_ptr_array_new_with_free_func(g_free),
                   .seen = g_hash_table_new(g_str_hash, g_str_equal),
                   .name = g_string_new(nullptr)};
}

static GStrv hosts_steal(Hosts *hosts)
{
    g_ptr_array_add(hosts->names, nullptr);
    return (GStrv)g_ptr_array_steal(hosts->names, nullptr);
}

static bool add_name(Hosts *hosts, GError **error)
{
    if (hosts->name->str[0] == '-' || hosts->name->str[0] == '.')
        return lr_fail(error, "a host name cannot begin with '%c'", hosts->name->str[0]);
    if (++hosts->count > LR_MAX_HOSTS)
        return lr_fail(error, "more than the limit of %d hosts", LR_MAX_HOSTS);
    if (!g_hash_table_contains(hosts->seen, hosts->name->str)) {
        char *name = g_strdup(hosts->name->str);
        g_ptr_array_add(hosts->names, name);
        g_hash_table_add(hosts->seen, name);
    }
    return true;
}

// Returns the count of digits, or 0 when there is no usable number.
static int read_number(const char **at, guint64 *number)
{
    gsize width = strspn(*at, DIGITS);
    *number = g_ascii_strtoull(*at, nullptr, 10);
    *at += width;
    return width <= MAX_DIGITS ? (int)width : 0;
}

// Adds every name that continues hosts->name by the pattern from `at` to `end`.
static bool expand_pattern(Hosts *hosts, const char *at, const char *end, GError **error)
{
    gsize plain = MIN(strspn(at, NAME_CHARACTERS), (gsize)(end - at));
    g_string_append_len(hosts->name, at, (gssize)plain);
    if (hosts->name->len > MAX_NAME)
        return lr_fail(error, "a host name is longer than %d characters", MAX_NAME);
    at += plain;
    if (at == end)
        return add_name(hosts, error);
    if (*at != '[')
        return g_ascii_isgraph(*at)
                   ? lr_fail(error, "a host name cannot hold '%c'", *at)
                   : lr_fail(error, "a host name cannot hold the byte 0x%02X", (guchar)*at);
    const char *close = memchr(at, ']', end - at);
    if (!close)
        return lr_fail(error, "'[' is not closed");

    gsize stem = hosts->name->len;
    while (at < close) {
        guint64 first;
        at += 1 + strspn(at + 1, " ");
        int width = read_number(&at, &first);
        guint64 last = first;
        if (*at == '-') {
            at++;
            if (!read_number(&at, &last))
                width = 0;
        }
        if (!width || (*at != ',' && at != close))
            return lr_fail(error, "brackets must hold numbers and ranges, as in [1-8,10]");
        if (last < first)
            return lr_fail(error, "a range runs backwards");
        for (guint64 number = first; number <= last; number++) {
            g_string_truncate(hosts->name, stem);
            g_string_append_printf(hosts->name, "%0*" G_GUINT64_FORMAT, width, number);
            if (!expand_pattern(hosts, close + 1, end, error))
                return false;
        }
    }
    return true;
}

// The first of `stops` that stands outside brackets, or the end of the text.
static const char *find_outside_brackets(const char *at, const char *stops)
{
    for (bool inside = false; *at && (inside || !strchr(stops, *at)); at++)
        inside = *at == '[' || (inside && *at != ']');
    return at;
}

// In a file, ":8" after a name is MPICH's count of slots.
static bool expand_list(Hosts *hosts, const char *at, bool in_file, GError **error)
{
    while (*(at += strspn(at, "," BLANKS))) {
        const char *end = find_outside_brackets(at, "," BLANKS);
        const char *slots = in_file ? memchr(at, ':', end - at) : nullptr;
        if (slots && (slots == at || !g_ascii_isdigit(slots[1]) ||
                      slots + 1 + strspn(slots + 1, DIGITS) != end))
            slots = nullptr;
        g_string_truncate(hosts->name, 0);
        if (!expand_pattern(hosts, at, slots ? slots : end, error)) {
            g_prefix_error(error, "'%.*s': ", (int)MIN(end - at, 60), at);
            return false;
        }
        at = end;
    }
    return true;
}

GStrv lr_hostlist_expand(const char *list, GError **error)
{
    g_auto(Hosts) hosts = hosts_new();
    if (!expand_list(&hosts, list, false, error)) {
        g_prefix_error(error, "host list: ");
        return nullptr;
    }
    if (hosts.count == 0) {
        lr_fail(error, "the host list is empty");
        return nullptr;
    }
    return hosts_steal(&hosts);
}

// Cuts a line down to its list. Any further word must be a setting: a name there, silently dropped,
// would leave a node untested.
static bool cut_settings(char *line, GError **error)
{
    char *end = g_strstrip(line);
    while (*(end = (char *)find_outside_brackets(end, BLANKS)) && end[-1] == ',')
        end += strspn(end, BLANKS);
    const char *rest = end + strspn(end, BLANKS);
    if (rest[strspn(rest, DIGITS)] && !strchr(rest, '='))
        return lr_fail(error, "'%.60s' follows the name; put one host on a line", rest);
    *end = '\0';
    return true;
}

GStrv lr_hostlist_parse_file(const char *path, const char *text, GError **error)
{
    g_auto(Hosts) hosts = hosts_new();
    g_autofree char *copy = g_strdup(text);
    char *next = copy;
    for (guint number = 1; next; number++) {
        char *line = strsep(&next, "\n");
        *strchrnul(line, '#') = '\0';
        if (!cut_settings(line, error) || !expand_list(&hosts, line, true, error)) {
            g_prefix_error(error, "%s:%u: ", path, number);
            return nullptr;
        }
    }
    if (hosts.count == 0) {
        lr_fail(error, "%s names no host", path);
        return nullptr;
    }
    return hosts_steal(&hosts);
}

// A name as its stem and the number that ends it; `width` is 0 when there is none.
typedef struct {
    const char *text;
    int stem;
    int width;
    guint64 number;
} Numbered;

static Numbered split_name(const char *name)
{
    int length = (int)strlen(name);
    int stem = length;
    while (stem > 0 && g_ascii_isdigit(name[stem - 1]) && length - stem < MAX_DIGITS)
        stem--;
    return (Numbered){name, stem, length - stem, g_ascii_strtoull(name + stem, nullptr, 10)};
}

static bool shares_stem(Numbered first, const char *name)
{
    if (!name)
        return false;
    Numbered other = split_name(name);
    return first.width && other.width && first.stem == other.stem &&
           strncmp(first.text, name, first.stem) == 0;
}

// Whether a range that opens with `first` yields `name` after `steps` steps.
static bool continues(Numbered first, guint steps, const char *name)
{
    char digits[32];
    g_snprintf(digits, sizeof digits, "%0*" G_GUINT64_FORMAT, first.width, first.number + steps);
    return shares_stem(first, name) && g_str_equal(name + first.stem, digits);
}

char *lr_hostlist_compress(const char *const *hosts)
{
    GString *list = g_string_new(nullptr);
    while (*hosts) {
        Numbered group = split_name(*hosts);
        if (list->len)
            g_string_append_c(list, ',');
        if (!shares_stem(group, hosts[1])) {
            g_string_append(list, *hosts++);
            continue;
        }
        g_string_append_len(list, group.text, group.stem);
        for (char before = '['; shares_stem(group, *hosts); before = ',') {
            Numbered first = split_name(*hosts);
            guint count = 1;
            while (continues(first, count, hosts[count]))
                count++;
            g_string_append_printf(list, "%c%s", before, first.text + group.stem);
            if (count > 1)
                g_string_append_printf(list, "-%s", hosts[count - 1] + group.stem);
            hosts += count;
        }
        g_string_append_c(list, ']');
    }
    return g_string_free(list, false);
}

char *lr_hostlist_sanitize_name(const char *name)
{
    char *sanitized = g_strcanon(g_strdup(name), NAME_CHARACTERS, '_');
    if (*sanitized == '-' || *sanitized == '.')
        *sanitized = '_';
    return sanitized;
}
