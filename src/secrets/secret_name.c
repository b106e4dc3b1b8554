// The prefilter of secret_scanner.c must have a stem for each pattern here.
#include "secrets/secret_name.h"

constexpr gsize MAX_NAME_LENGTH = 127;

typedef struct {
    const char *text;
    gsize length;
} Pattern;

// clang-format off
#define P(text) {text, sizeof(text) - 1}
// clang-format on

static const Pattern substrings[] = {
    P("secret"),  P("password"), P("passwd"),   P("passphrase"),  P("credential"),   P("webhook"),
    P("_token_"), P("_key_id"),  P("api_key_"), P("access_key_"), P("private_key_"), {},
};

static const Pattern suffixes[] = {
    P("token"),
    P("_key"),
    P("apikey"),
    P("accountkey"),
    P("accesskey"),
    P("privatekey"),
    P("_pass"),
    P("sshpass"),
    P("_pwd"),
    P("_pat"),
    P("_auth"),
    P("authorization"),
    P("_dsn"),
    P("_jwt"),
    P("connection_string"),
    P("_signature"),
    {},
};

// These name the location of a secret, not its value.
static const Pattern reference_suffixes[] = {
    P("file"), P("path"), P("_dir"), P("name"), P("ref"), P("pullsecrets"), P("pull_secrets"), {},
};

static bool has_substring(const char *name, gsize length, const Pattern *patterns)
{
    for (; patterns->text; patterns++)
        if (patterns->length <= length && strstr(name, patterns->text))
            return true;
    return false;
}

static bool has_suffix(const char *name, gsize length, const Pattern *patterns)
{
    for (; patterns->text; patterns++)
        if (patterns->length <= length &&
            name[length - 1] == patterns->text[patterns->length - 1] &&
            memcmp(name + length - patterns->length, patterns->text, patterns->length) == 0)
            return true;
    return false;
}

bool lr_secret_name_matches(const char *name, gsize length)
{
    if (length < strlen("_key") || length > MAX_NAME_LENGTH)
        return false;
    char normalized[MAX_NAME_LENGTH + 1];
    for (gsize i = 0; i < length; i++)
        normalized[i] = name[i] == '-' ? '_' : g_ascii_tolower(name[i]);
    normalized[length] = '\0';
    // TOKEN_HF is a variable. In lower case, token_id and token_count are not secrets.
    bool is_token_variable = length > strlen("TOKEN_") && g_str_has_prefix(name, "TOKEN_");
    return (is_token_variable || has_suffix(normalized, length, suffixes) ||
            has_substring(normalized, length, substrings)) &&
           !has_suffix(normalized, length, reference_suffixes);
}
