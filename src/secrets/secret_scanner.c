#include "secrets/secret_scanner.h"

// A shorter user name or path in a URL is not a token.
constexpr int MIN_URL_TOKEN_LENGTH = 20;
// Flags are searched this far after their program's name.
constexpr int MAX_COMMAND_TOKENS = 64;
#define SPACE " \t\r\n"
#define TOKEN_DELIMITERS SPACE "\"'`"

static bool is_quote(char c)
{
    return c == '"' || c == '\'';
}

static const char *skip_blanks(const char *c)
{
    return c + strspn(c, " \t");
}

// Returns the closing quote, or the end of the line.
static const char *find_quoted_end(const char *c, char quote)
{
    for (; *c && *c != '\n'; c++) {
        if (quote == '\'' && strncmp(c, LR_SHELL_APOSTROPHE, strlen(LR_SHELL_APOSTROPHE)) == 0)
            c += strlen(LR_SHELL_APOSTROPHE) - 1;
        else if (*c == quote)
            break;
        else
            c += quote == '"' && *c == '\\' && c[1] && c[1] != '\n';
    }
    return c;
}

static const char *find_unquoted_end(const char *start, const char *delimiters)
{
    const char *end = start + strcspn(start, delimiters);
    // An escaped quote closes a string around the value.
    return end - (end > start && end[-1] == '\\' && is_quote(*end));
}

typedef struct {
    const char *start, *end;
    bool is_certain, needs_quotes;
} Value;

static Value build_value(const char *start, const char *end, bool is_certain)
{
    return (Value){start, end, is_certain, false};
}

// `c` is at the opening bracket. The value is the whole list of strings but its outer quotes.
static Value read_list(const char *c)
{
    c += 1 + strspn(c + 1, SPACE);
    Value value = build_value(c + 1, c + 1, false);
    for (char quote = *c; is_quote(quote) && *c == quote;) {
        value.end = c = find_quoted_end(c + 1, quote);
        if (*c)
            c += 1 + strspn(c + 1, "," SPACE);
    }
    return value;
}

// `to_line_end` is for syntaxes that allow unquoted spaces, such as YAML.
static Value read_value(const char *c, bool to_line_end, bool is_certain)
{
    if (is_quote(*c))
        return build_value(c + 1, find_quoted_end(c + 1, *c), is_certain);
    if (*c == '\\' && is_quote(c[1]))
        return build_value(c + 2, c + 2 + strcspn(c + 2, "\\\"\n"), is_certain);
    if (*c == '{' || (*c == '[' && !g_str_has_prefix(c, LR_MASK)))
        return *c == '[' ? read_list(c) : (Value){};
    return build_value(c, find_unquoted_end(c, to_line_end ? "\r\n\"" : TOKEN_DELIMITERS),
                       is_certain);
}

// NIXLBench prints a setting as "Label (--flag=kind)   : value".
static Value read_labeled_value(const char *c)
{
    c += strcspn(c, ")\n");
    if (*c != ')' || *(c = skip_blanks(c + 1)) != ':')
        return (Value){};
    c = skip_blanks(c + 1);
    return build_value(c, c + strcspn(c, "\r\n"), true);
}

static Value read_assigned_value(const char *text, const char *name, const char *after)
{
    char before = name > text ? name[-1] : '\n';
    bool is_flag = name[0] == '-' && name[1] == '-';
    if (is_flag && before == '(')
        return read_labeled_value(after);
    bool opens_string = is_quote(before) && !(name - text > 1 && name[-2] == '\\');
    if (*after == '=' && opens_string && !is_quote(after[1]) && after[1] != '\\' && !is_flag)
        return build_value(after + 1, find_quoted_end(after + 1, before), true);
    if (*after == '=')
        return read_value(after + 1, false, true);

    bool is_quoted = is_quote(*after);
    bool is_certain = is_quoted || memchr(name, '_', after - name);
    const char *separator = skip_blanks(after + is_quoted);
    const char *next = skip_blanks(separator + (*separator != '\0'));
    bool is_json = is_quoted && *separator == ':';
    if (is_json ? g_ascii_isalnum(*next) : *separator == '=' && g_ascii_isdigit(*next))
        return (Value){next, next + strcspn(next, ",}]" TOKEN_DELIMITERS), is_certain, true};
    if (*separator == '=' || is_json || (*separator == ':' && g_ascii_isspace(separator[1])))
        return read_value(next, !is_quoted && *separator == ':', is_certain);
    // The next argument of a command, or the next element of a list.
    const char *token = is_quoted && *separator == ',' ? next : separator;
    if (is_flag && token > after + is_quoted && (!is_quoted || is_quote(*token)) &&
        token[is_quote(*token)] != '-')
        return read_value(token, false, true);
    return (Value){};
}

// `authority` follows "://". Finds the password in "user:password@host", the token in "token@host",
// or the path of a webhook, which is its credential.
static Value read_url_secret(const char *authority)
{
    const char *end = authority + strcspn(authority, "/@" TOKEN_DELIMITERS);
    if (*end == '@') {
        const char *colon = memchr(authority, ':', end - authority);
        if (colon)
            return build_value(colon + 1, end, true);
        return end - authority >= MIN_URL_TOKEN_LENGTH ? build_value(authority, end, true)
                                                       : (Value){};
    }
    if (*end != '/')
        return (Value){};
    gsize host_length = end - authority;
    const char *path = end + 1, *path_end = path + strcspn(path, "\\<>()[]" TOKEN_DELIMITERS);
    bool is_webhook = memmem(authority, host_length, "hook", 4) ||
                      memmem(end, path_end - end, "hooks/", 6) ||
                      memmem(end, path_end - end, "hook/", 5);
    return is_webhook && path_end - path >= MIN_URL_TOKEN_LENGTH ? build_value(path, path_end, true)
                                                                 : (Value){};
}

// These are secret only in a query string.
static Value read_query_value(const char *text, const char *name, const char *after)
{
    static const char *const names[] = {"key", "sig", "signature"};
    if (*after != '=' || name == text || (name[-1] != '?' && name[-1] != '&'))
        return (Value){};
    for (guint i = 0; i < G_N_ELEMENTS(names); i++)
        if ((gsize)(after - name) == strlen(names[i]) &&
            g_ascii_strncasecmp(name, names[i], after - name) == 0)
            return build_value(after + 1, find_unquoted_end(after + 1, "&" TOKEN_DELIMITERS), true);
    return (Value){};
}

// Programs that take a password under a flag whose name does not show it.
typedef struct {
    const char *program;
    const char *flags[4];
    bool has_user_prefix;       // the value is "user:password"
    bool ends_at_first_operand; // the remaining arguments are another command
} PasswordFlag;

static const PasswordFlag password_flags[] = {
    {"sshpass", {"-p"}, .ends_at_first_operand = true},
    {"curl", {"-u", "--user", "-U", "--proxy-user"}, .has_user_prefix = true},
    {"login", .flags = {"-p"}}, // of docker, podman, helm and the like
};

#define ARGUMENT_SEPARATORS " \t,\"'"

// Returns the text after the flag if `token` starts with it, also in a cluster such as "-sSu".
static const char *skip_flag(const char *token, const char *flag)
{
    if (flag[1] == '-') {
        const char *rest = g_str_has_prefix(token, flag) ? token + strlen(flag) : nullptr;
        return rest && !lr_is_name_byte(*rest) ? rest : nullptr;
    }
    if (*token != '-')
        return nullptr;
    const char *letter = token + 1 + strspn(token + 1, "sSLkfv");
    return *letter == flag[1] ? letter + 1 : nullptr;
}

// `c` follows a flag, which may be an element of a list of strings.
static Value read_flag_value(const char *c, bool has_user_prefix)
{
    if (is_quote(*c) && c[1] == ',')
        c += 2;
    Value value = read_value(*c == '=' ? c + 1 : skip_blanks(c), false, true);
    if (!value.start || !has_user_prefix)
        return value;
    const char *colon = memchr(value.start, ':', value.end - value.start);
    // Some services take a token as the user name, with an empty password.
    if (colon && colon + 1 == value.end)
        return build_value(value.start, colon, true);
    return colon ? build_value(colon + 1, value.end, true) : (Value){};
}

// `c` follows the program's name.
static Value read_password_argument(const PasswordFlag *command, const char *c)
{
    for (int i = 0; i < MAX_COMMAND_TOKENS && *c && strchr(ARGUMENT_SEPARATORS, *c); i++) {
        c += strspn(c, ARGUMENT_SEPARATORS);
        if (strchr("|;&", *c) || (command->ends_at_first_operand && *c != '-'))
            break;
        for (guint flag = 0; flag < G_N_ELEMENTS(command->flags) && command->flags[flag]; flag++) {
            const char *rest = skip_flag(c, command->flags[flag]);
            if (rest)
                return read_flag_value(rest, command->has_user_prefix);
        }
        c += strcspn(c, ARGUMENT_SEPARATORS "\r\n");
    }
    return (Value){};
}

// Returns the secret that the name from `name` to `after` introduces, if any.
static Value read_named_secret(const char *text, const char *name, const char *after)
{
    gsize length = after - name;
    Value value = read_query_value(text, name, after);
    for (guint i = 0; !value.start && i < G_N_ELEMENTS(password_flags); i++) {
        const char *program = password_flags[i].program;
        if (*name == *program && strncmp(name, program, length) == 0 && !program[length])
            value = read_password_argument(&password_flags[i], after);
    }
    if (!value.start && lr_secret_name_matches(name, length))
        value = read_assigned_value(text, name, after);
    return value;
}

// nccl-tests' JSON lists the whole environment. `c` is after "env".
static Value read_environment_list(const char *c)
{
    c += strspn(c, SPACE);
    if (*c != ':')
        return (Value){};
    c += 1 + strspn(c + 1, SPACE);
    return *c == '[' ? read_list(c) : (Value){};
}

bool lr_secret_needs_masking(const char *value, gsize length)
{
    // Booleans, results and placeholders.
    static const char *const placeholders[] = {
        "0",    "1",    "true",   "false",  "yes",     "no",      "null",     "none",
        "pass", "fail", "passed", "failed", "default", "enabled", "disabled",
    };
    for (guint i = 0; i < G_N_ELEMENTS(placeholders); i++)
        if (length == strlen(placeholders[i]) &&
            g_ascii_strncasecmp(value, placeholders[i], length) == 0)
            return false;
    // A reference to a variable is not a secret, though its default may be.
    return length > 0 && (*value != '$' || memchr(value, ':', length) ||
                          !(value[1] == '{' || g_ascii_isupper(value[1])));
}

// A prefilter: every secret name, each program of `password_flags`, a URL and "env" contain one of
// these, in either case.
static const char *const stems[] = {"ecr", "ass", "cre",  "tok", "key", "pwd", "pat", "uth", "dsn",
                                    "jwt", "tri", "nv\"", "://", "sig", "ook", "url", "ogi"};
constexpr int STEM_LENGTH = 3;

// For each position in a stem and each byte, a bit for every stem that has this byte there.
static guint32 stems_with[STEM_LENGTH][256];
static_assert(G_N_ELEMENTS(stems) <= 32);

static gpointer index_stems([[maybe_unused]] gpointer data)
{
    for (guint i = 0; i < G_N_ELEMENTS(stems); i++)
        for (guint position = 0; position < STEM_LENGTH; position++) {
            stems_with[position][(guchar)stems[i][position]] |= 1U << i;
            stems_with[position][(guchar)g_ascii_toupper(stems[i][position])] |= 1U << i;
        }
    return nullptr;
}

// The end of the next stem, or null.
static const char *find_stem_end(const char *text, const char *end)
{
    static GOnce indexed = G_ONCE_INIT;
    g_once(&indexed, index_stems, nullptr);
    for (const guchar *c = (const guchar *)text; (const guchar *)end - c >= STEM_LENGTH; c++)
        if (G_UNLIKELY(stems_with[0][c[0]] & stems_with[1][c[1]] & stems_with[2][c[2]]))
            return (const char *)c + STEM_LENGTH;
    return nullptr;
}

bool lr_secret_span_find(const GString *lines, gsize from, LrSecretSpan *span)
{
    const char *text = lines->str, *end = text + lines->len;
    for (const char *c = text + from; (c = find_stem_end(c, end));) {
        Value value = {};
        if (c[-1] == '/') {
            value = read_url_secret(c);
        } else if (c[-1] == '"') {
            if (c - text >= 5 && memcmp(c - 5, "\"env\"", 5) == 0)
                value = read_environment_list(c);
        } else {
            const char *name = c;
            while (name > text + from && lr_is_name_byte(name[-1]))
                name--;
            while (lr_is_name_byte(*c))
                c++;
            value = read_named_secret(text, name, c);
        }
        if (value.start && lr_secret_needs_masking(value.start, value.end - value.start)) {
            *span = (LrSecretSpan){value.start - text, value.end - text, value.is_certain,
                                   value.needs_quotes};
            return true;
        }
    }
    return false;
}
