// Finds PEM private keys, whose lines may have rank prefixes or be interleaved with other output.
#pragma once

#include <glib.h>

// Appends an LrSecretSpan for each line of key data.
void lr_private_key_find_spans(const GString *lines, GArray *spans);
// Returns the header of a key whose footer may still follow `text`; or null.
const char *lr_private_key_find_unterminated(const char *text, gsize length);
