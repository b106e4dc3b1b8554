// The set of known secrets, and masking of text and JSON.
#pragma once

#include "secrets/secret_scanner.h"
#include "util/base.h"

typedef struct LrSecrets LrSecrets;

// true for HF_TOKEN, db_password or obj_secret_key; false for NCCL_IB_PKEY.
bool lr_is_secret_name(const char *name);

// The set starts with the secrets in the process environment.
LrSecrets *lr_secrets_new();
void lr_secrets_free(LrSecrets *secrets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrSecrets, lr_secrets_free)

// Adds the secrets in "NAME=value" entries, arguments or commands. `tokens` may be null.
void lr_secrets_add(LrSecrets *secrets, const char *const *tokens);
// Adds the passwords that only their program marks as such, as in "sshpass -p X". `arguments` and
// `shell_text` follow `program`, and may be null.
void lr_secrets_add_command(LrSecrets *secrets, const char *program, const char *const *arguments,
                            const char *shell_text);
// The same as lr_secrets_add() from every level of a config.
void lr_secrets_add_json(LrSecrets *secrets, json_t *tree);
// The same from the assignments in complete lines of a log, such as a shell trace.
void lr_secrets_learn(LrSecrets *secrets, const GString *lines);

// The number of known values, which only grows.
guint lr_secrets_count_values(const LrSecrets *secrets);
// The length of the longest known value; 0 if there is none.
gsize lr_secrets_get_max_length(const LrSecrets *secrets);
// Whether binary data contains a known value, in UTF-8 or UTF-16.
bool lr_secrets_occur_in(const LrSecrets *secrets, const GString *bytes);

// Returns a copy of `text` (or null) with known values and assignments to secret names masked.
char *lr_secrets_mask(const LrSecrets *secrets, const char *text);
// The same in place, on complete lines of any bytes. Returns true if anything was masked.
bool lr_secrets_mask_lines(const LrSecrets *secrets, GString *lines);
// A masked copy of the tree, which may be null.
json_t *lr_secrets_mask_json(const LrSecrets *secrets, json_t *tree);
