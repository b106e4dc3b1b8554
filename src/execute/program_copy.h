// Runs a local program on hosts that lack it. Its bytes travel in the job's environment, which
// every launcher forwards, so this needs no shared file system and no further connection.
#pragma once

#include <glib.h>

// Bash for `bash -c SCRIPT PATH ARGUMENT...`. It executes PATH if the host has it, and otherwise
// the copy in the environment, from a temporary file that it has already unlinked.
extern const char lr_program_copy_script[];

// Returns the "NAME=value" entries that carry the file at `path`; null if it cannot be read or is
// too large for an environment.
GStrv lr_program_copy_encode(const char *path);
