// Masks the secrets in files, in bounded memory.
#pragma once

#include "model/test.h"
#include "secrets/secrets.h"
#include "util/atomic_file.h"

// A binary file cannot be masked. If it contains a secret, an empty file with this suffix is
// created beside it, so that a later command that does not know the secret withholds it too.
#define LR_SECRET_MARKER_SUFFIX ".contains-secret"

// Masks a text file in place, atomically. A file without secrets is not rewritten.
bool lr_secrets_mask_file(const LrSecrets *secrets, const char *path, GError **error);
// The same for a file that may be binary, which is marked instead.
bool lr_secrets_mask_attachment(const LrSecrets *secrets, const char *path, GError **error);

// Adds the secrets that a file assigns.
bool lr_secrets_learn_file(LrSecrets *secrets, const LrFile *file, GError **error);

// Whether `file` is a binary attachment that is marked or contains a known secret, also in
// compressed form or in UTF-16.
bool lr_secrets_must_withhold(const LrSecrets *secrets, const LrFile *file);

// Writes the masked text of the file in UTF-8, and a log decompressed. A binary attachment is
// written unchanged, and so is a run's record, which was masked when it was written.
bool lr_secrets_write_masked_file(const LrSecrets *secrets, const LrFile *file, LrSink *sink,
                                  GError **error);
// lr_secrets_write_masked_file() into a new file, which is marked if it must be withheld.
bool lr_secrets_copy_file(const LrSecrets *secrets, const LrFile *file, const char *path,
                          GError **error);
