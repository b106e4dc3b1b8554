// Converts other tools' configs to a linerate config.
#pragma once

#include "util/base.h"

// Returns one valid config, as JSON text, from all of `paths`. Appends a message to `notes` for
// each setting that is omitted or behaves differently. `lost_threshold_count` receives the number
// of pass criteria that the config does not enforce.
char *lr_import_configs(const char *const *paths, GPtrArray *notes, guint *lost_threshold_count,
                        GError **error);
