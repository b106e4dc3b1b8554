// Finds the values that a text itself marks as secret, by their name or their syntax.
#pragma once

#include "secrets/secret_name.h"

#define LR_MASK "[masked]"

// An apostrophe inside a shell's single quotes.
#define LR_SHELL_APOSTROPHE "'\\''"

typedef struct {
    gsize start, end;
    bool is_certain; // it is one value of a variable or flag, not a list or prose ("bad token: ,")
    bool needs_quotes; // a bare number in JSON or TOML, whose mask must be a string
} LrSecretSpan;

// false for a value that is not a secret under any name, such as "true" or "${HF_TOKEN}".
bool lr_secret_needs_masking(const char *value, gsize length);

// The first span at or after `from`. Text that is masked already is found again, unchanged.
bool lr_secret_span_find(const GString *lines, gsize from, LrSecretSpan *span);
