#include "secrets/secrets.h"

#include "secrets/private_key.h"
#include "util/argv.h"

// A shorter value or number occurs in logs by chance, and masking it would corrupt results.
constexpr int MIN_VALUE_LENGTH = 6;
constexpr int MIN_NUMBER_LENGTH = 12;
// A word up to this length is masked only as a whole: "ubuntu" also occurs in the host "ubuntu-01".
constexpr int MAX_WORD_LENGTH = 11;
// Each value is one more pass over every log.
constexpr int MAX_LEARNED_VALUES = 256;

struct LrSecrets {
    GPtrArray *values;
};

static void add_encoding(LrSecrets *secrets, const char *value)
{
    gsize length = strlen(value);
    bool is_number = strspn(value, "0123456789.e+-") == length;
    if (length >= (is_number ? MIN_NUMBER_LENGTH : MIN_VALUE_LENGTH) && !strstr(LR_MASK, value) &&
        lr_secret_needs_masking(value, length) &&
        !g_ptr_array_find_with_equal_func(secrets->values, value, g_str_equal, nullptr))
        g_ptr_array_add(secrets->values, g_strdup(value));
}

static void add_value(LrSecrets *secrets, const char *value)
{
    // A JSON list, as in CloudAI's sweeps: only its elements are secret.
    g_autoptr(json_t) list =
        g_str_has_prefix(value, "[\"") ? json_loads(value, 0, nullptr) : nullptr;
    for (size_t i = 0; i < json_array_size(list); i++)
        add_value(secrets, json_string_value(json_array_get(list, i)) ?: "");
    if (list)
        return;
    g_auto(GStrv) lines = g_strsplit_set(value, "\r\n", -1);
    for (char **line = lines; *line; line++) {
        add_encoding(secrets, *line);
        g_autofree char *in_json = g_strescape(*line, nullptr);
        add_encoding(secrets, in_json);
        g_autoptr(GString) in_shell = g_string_new(*line);
        g_string_replace(in_shell, "'", LR_SHELL_APOSTROPHE, 0);
        add_encoding(secrets, in_shell->str);
    }
}

LrSecrets *lr_secrets_new()
{
    LrSecrets *secrets = g_new(LrSecrets, 1);
    secrets->values = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) environment = g_get_environ();
    lr_secrets_add(secrets, (const char *const *)environment);
    return secrets;
}

void lr_secrets_free(LrSecrets *secrets)
{
    g_ptr_array_unref(secrets->values);
    g_free(secrets);
}

bool lr_is_secret_name(const char *name)
{
    return lr_secret_name_matches(name, strlen(name));
}

static void learn_assignments(LrSecrets *secrets, const GString *lines)
{
    LrSecretSpan span = {};
    while (secrets->values->len < MAX_LEARNED_VALUES &&
           lr_secret_span_find(lines, span.end, &span)) {
        if (!span.is_certain) {
            // A list of strings may contain assignments, so the search continues inside it.
            if (lines->str[span.start - 1] == '"')
                span.end = span.start;
            continue;
        }
        g_autofree char *value = g_strndup(lines->str + span.start, span.end - span.start);
        add_value(secrets, value);
    }
}

// Returns a copy of `bytes` without NUL bytes; null if it has none. UTF-16 in the middle of a log
// has no byte order mark, and the parser reads it because it ignores NUL bytes.
static GString *strip_nul_bytes(const GString *bytes)
{
    if (!memchr(bytes->str, '\0', bytes->len))
        return nullptr;
    GString *copy = g_string_sized_new(bytes->len);
    for (gsize i = 0; i < bytes->len; i++)
        if (bytes->str[i])
            g_string_append_c(copy, bytes->str[i]);
    return copy;
}

void lr_secrets_learn(LrSecrets *secrets, const GString *lines)
{
    learn_assignments(secrets, lines);
    g_autoptr(GString) stripped = strip_nul_bytes(lines);
    if (stripped)
        learn_assignments(secrets, stripped);
}

static void add_text(LrSecrets *secrets, const char *text, bool is_secret)
{
    if (is_secret)
        add_value(secrets, text);
    lr_secrets_learn(secrets, &(GString){.str = (char *)text, .len = strlen(text)});
}

// Whether `token` is the value of a flag such as --token.
static bool follows_secret_flag(const char *previous, const char *token)
{
    return previous && token && g_str_has_prefix(previous, "--") && *token != '-' &&
           !strpbrk(previous, "= ") && lr_is_secret_name(previous);
}

void lr_secrets_add(LrSecrets *secrets, const char *const *tokens)
{
    for (const char *previous = nullptr; tokens && *tokens; previous = *tokens++) {
        gsize name = 0;
        while (lr_is_name_byte((*tokens)[name]))
            name++;
        if ((*tokens)[name] == '=' && lr_secret_name_matches(*tokens, name))
            add_text(secrets, *tokens + name + 1, true);
        else
            add_text(secrets, *tokens, follows_secret_flag(previous, *tokens));
    }
}

void lr_secrets_add_command(LrSecrets *secrets, const char *program, const char *const *arguments,
                            const char *shell_text)
{
    g_autoptr(GString) command = g_string_new(program);
    for (; arguments && *arguments; arguments++) {
        g_autofree char *quoted = lr_shell_quote(*arguments);
        g_string_append_printf(command, " %s", quoted);
    }
    g_string_append_printf(command, " %s", shell_text ?: "");
    lr_secrets_learn(secrets, command);
}

// `is_secret` is true if the string's name or position marks it as secret.
typedef void (*StringFunc)(LrSecrets *secrets, json_t *string, bool is_secret);

static void visit_strings(LrSecrets *secrets, json_t *tree, bool is_secret, StringFunc visit)
{
    if (json_is_string(tree))
        visit(secrets, tree, is_secret);
    // Kubernetes represents a variable as {name, value}.
    const char *variable = json_string_value(json_object_get(tree, "name"));
    bool value_is_secret = variable && lr_is_secret_name(variable);
    const char *name;
    json_t *value;
    json_object_foreach (tree, name, value)
        visit_strings(secrets, value,
                      g_str_equal(name, "value") ? value_is_secret : lr_is_secret_name(name),
                      visit);
    size_t index;
    json_array_foreach (tree, index, value) {
        const char *previous = index ? json_string_value(json_array_get(tree, index - 1)) : nullptr;
        visit_strings(secrets, value,
                      is_secret || follows_secret_flag(previous, json_string_value(value)), visit);
    }
}

static void add_string(LrSecrets *secrets, json_t *string, bool is_secret)
{
    add_text(secrets, json_string_value(string), is_secret);
}

void lr_secrets_add_json(LrSecrets *secrets, json_t *tree)
{
    visit_strings(secrets, tree, false, add_string);
}

static void find_value(const char *value, const GString *lines, GArray *spans)
{
    gsize length = strlen(value);
    bool is_word =
        length <= MAX_WORD_LENGTH && strspn(value, G_CSET_a_2_z G_CSET_A_2_Z "_-") == length;
    const char *end = lines->str + lines->len;
    for (const char *at = lines->str; (at = memmem(at, end - at, value, length)); at += length) {
        if (is_word &&
            (lr_is_name_byte(at[length]) || (at > lines->str && lr_is_name_byte(at[-1]))))
            continue;
        LrSecretSpan span = {.start = at - lines->str, .end = at - lines->str + length};
        g_array_append_val(spans, span);
    }
}

static void find_known_values(const LrSecrets *secrets, const GString *lines, GArray *spans)
{
    LR_FOREACH (char, value, secrets->values)
        find_value(value, lines, spans);
}

guint lr_secrets_count_values(const LrSecrets *secrets)
{
    return secrets->values->len;
}

gsize lr_secrets_get_max_length(const LrSecrets *secrets)
{
    gsize max_length = 0;
    LR_FOREACH (char, value, secrets->values)
        max_length = MAX(max_length, strlen(value));
    return max_length;
}

bool lr_secrets_occur_in(const LrSecrets *secrets, const GString *bytes)
{
    g_autoptr(GArray) spans = g_array_new(false, false, sizeof(LrSecretSpan));
    g_autoptr(GString) stripped = strip_nul_bytes(bytes);
    find_known_values(secrets, bytes, spans);
    if (stripped)
        find_known_values(secrets, stripped, spans);
    return spans->len > 0;
}

static int compare_by_start(gconstpointer left, gconstpointer right)
{
    const LrSecretSpan *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

// All are found before any is masked, since one mask could hide the name that marks another.
static bool mask_spans(const LrSecrets *secrets, GString *lines)
{
    g_autoptr(GArray) spans = g_array_new(false, false, sizeof(LrSecretSpan));
    for (LrSecretSpan span = {}; lr_secret_span_find(lines, span.end, &span);)
        g_array_append_val(spans, span);
    find_known_values(secrets, lines, spans);
    lr_private_key_find_spans(lines, spans);
    if (spans->len == 0)
        return false;
    g_array_sort(spans, compare_by_start);

    g_autoptr(GString) masked = g_string_sized_new(lines->len);
    gsize done = 0;
    for (guint i = 0; i < spans->len; i++) {
        const LrSecretSpan *span = &g_array_index(spans, LrSecretSpan, i);
        if (span->start >= done) {
            g_string_append_len(masked, lines->str + done, (gssize)(span->start - done));
            g_string_append(masked, span->needs_quotes ? "\"" LR_MASK "\"" : LR_MASK);
        }
        done = MAX(done, span->end);
    }
    g_string_append_len(masked, lines->str + done, (gssize)(lines->len - done));
    if (g_string_equal(masked, lines))
        return false;
    g_string_append_len(g_string_truncate(lines, 0), masked->str, (gssize)masked->len);
    return true;
}

bool lr_secrets_mask_lines(const LrSecrets *secrets, GString *lines)
{
    bool is_changed = mask_spans(secrets, lines);
    g_autoptr(GString) stripped = strip_nul_bytes(lines);
    if (!stripped || !mask_spans(secrets, stripped))
        return is_changed;
    g_string_assign(lines, stripped->str);
    return true;
}

char *lr_secrets_mask(const LrSecrets *secrets, const char *text)
{
    if (!text)
        return nullptr;
    g_autoptr(GString) copy = g_string_new(text);
    lr_secrets_mask_lines(secrets, copy);
    return g_strdup(copy->str); // without the spare capacity
}

static void mask_string(LrSecrets *secrets, json_t *string, bool is_secret)
{
    const char *text = json_string_value(string);
    g_autofree char *masked = lr_secrets_mask(secrets, text);
    json_string_set(string,
                    is_secret && lr_secret_needs_masking(text, strlen(text)) ? LR_MASK : masked);
}

json_t *lr_secrets_mask_json(const LrSecrets *secrets, json_t *tree)
{
    json_t *copy = json_deep_copy(tree);
    visit_strings((LrSecrets *)secrets, copy, false, mask_string);
    return copy;
}
