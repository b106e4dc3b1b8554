// Decides which variable, flag and key names denote a secret.
#pragma once

#include <glib.h>

static inline bool lr_is_name_byte(char c)
{
    return g_ascii_isalnum(c) || c == '_' || c == '-';
}

bool lr_secret_name_matches(const char *name, gsize length);
