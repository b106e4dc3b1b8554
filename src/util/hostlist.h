// Host lists in Slurm's syntax: "node[1-8,10],spare3".
#pragma once

#include "util/base.h"

constexpr int LR_MAX_HOSTS = 262144;

// The distinct names in order. Refuses bad syntax, a name that could pass for an option, an empty
// list and a list past the limit.
GStrv lr_hostlist_expand(const char *list, GError **error);
// The same for the text of a host file, Open MPI's or MPICH's: a name or list at the start of each
// line. `text` is as lr_text_decode() returns it; `path` is for error messages.
GStrv lr_hostlist_parse_file(const char *path, const char *text, GError **error);
// The short form, in the same order, which sbatch --exclude accepts.
char *lr_hostlist_compress(const char *const *hosts);
// A copy of `name` with "_" for each byte that a host name cannot hold there, so that a list reads
// it as one host.
char *lr_hostlist_sanitize_name(const char *name);
