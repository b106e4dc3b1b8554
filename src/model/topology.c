#include "model/topology.h"

#include "util/hostlist.h"
#include "util/text_file.h"

constexpr gsize MAX_FILE_BYTES = 32 << 20;
// Slurm lists a node with several NICs under several switches.
constexpr int MAX_NAME_COUNT = 4 * LR_MAX_HOSTS;
constexpr int MAX_TOKENS_PER_LINE = 4096;
// Around the two columns, as in hand-written files and spreadsheet exports.
#define SEPARATORS " \t,;\""

bool lr_topology_add_nodes(LrTopologyBuilder *builder, const char *hostlist,
                           const char *switch_name, bool allows_duplicates, GError **error)
{
    g_auto(GStrv) nodes = lr_hostlist_expand(hostlist, error);
    if (!nodes)
        return false;
    builder->name_count += g_strv_length(nodes);
    if (builder->name_count > MAX_NAME_COUNT)
        return lr_fail(error, "past the limit of %d node names", MAX_NAME_COUNT);
    gpointer interned_switch = (gpointer)lr_intern_string(switch_name);
    for (char **node = nodes; *node; node++) {
        const char *previous = g_hash_table_lookup(builder->switches, *node);
        if (!previous)
            g_hash_table_insert(builder->switches, (gpointer)lr_intern_string(*node),
                                interned_switch);
        else if (!allows_duplicates && !g_str_equal(previous, switch_name))
            return lr_fail(error, "%s is already on switch %s", *node, previous);
    }
    return true;
}

static const char *find_value(GStrv tokens, const char *prefix)
{
    for (; *tokens; tokens++)
        if (g_ascii_strncasecmp(*tokens, prefix, strlen(prefix)) == 0)
            return *tokens + strlen(prefix);
    return nullptr;
}

// Only leaf switches count: a switch above them lists their nodes again.
static bool parse_slurm_line(LrTopologyBuilder *builder, const char *line, GError **error)
{
    g_auto(GStrv) tokens = g_strsplit_set(line, " \t", MAX_TOKENS_PER_LINE);
    const char *name = find_value(tokens, "SwitchName=") ?: find_value(tokens, "BlockName=");
    const char *nodes = find_value(tokens, "Nodes=");
    if (!name || !nodes || g_str_equal(nodes, "(null)") || find_value(tokens, "Switches="))
        return true;
    return lr_topology_add_nodes(builder, nodes, name, true, error);
}

// Overwrites the separators before `end` with NUL, and returns the new end.
static char *trim_separators(const char *line, char *end)
{
    while (end > line && strchr(SEPARATORS, end[-1]))
        *--end = '\0';
    return end;
}

static bool parse_line(LrTopologyBuilder *builder, char *line, GError **error)
{
    *strchrnul(line, '#') = '\0';
    if (strchr(line, '='))
        return parse_slurm_line(builder, line, error);
    line += strspn(line, SEPARATORS);
    if (!*line)
        return true;
    char *name = trim_separators(line, line + strlen(line));
    while (name > line && !strchr(SEPARATORS, name[-1]))
        name--;
    trim_separators(line, name);
    if (name == line || strpbrk(name, "[]") || strpbrk(line, " \t;\""))
        return lr_fail(error, "expected nodes and their switch, such as 'node[1-8] leaf1'");
    return lr_topology_add_nodes(builder, line, name, false, error);
}

// Copies the line at `*text` to `line` and advances `*text`. As in topology.conf, a trailing
// backslash continues a line. Returns the number of physical lines.
static guint read_logical_line(const char **text, GString *line)
{
    g_string_truncate(line, 0);
    for (guint line_count = 1;; line_count++) {
        const char *start = *text, *end = strchrnul(start, '\n');
        bool is_continued = *end && end > start && end[-1] == '\\';
        g_string_append_len(line, start, (is_continued ? end - 1 : end) - start);
        *text = *end ? end + 1 : end;
        if (!is_continued)
            return line_count;
    }
}

GHashTable *lr_topology_parse(const char *source, const char *text, GError **error)
{
    g_autoptr(GHashTable) switches = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) line = g_string_new(nullptr);
    LrTopologyBuilder builder = {switches, 0};
    for (guint line_number = 1; *text;) {
        guint line_count = read_logical_line(&text, line);
        if (!parse_line(&builder, line->str, error)) {
            g_prefix_error(error, "%s:%u: ", source, line_number);
            return nullptr;
        }
        line_number += line_count;
    }
    return g_steal_pointer(&switches);
}

GHashTable *lr_topology_load(const char *path, GError **error)
{
    g_autofree char *text = lr_text_file_load(path, MAX_FILE_BYTES, error);
    g_autoptr(GHashTable) switches = text ? lr_topology_parse(path, text, error) : nullptr;
    if (switches && g_hash_table_size(switches) == 0) {
        lr_fail(error, "%s assigns no node to a switch", path);
        return nullptr;
    }
    return g_steal_pointer(&switches);
}
