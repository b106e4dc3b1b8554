// Argument vectors, and their shell syntax.
#pragma once

#include "util/base.h"

// An array of strings whose `pdata` is always null-terminated.
GPtrArray *lr_argv_new();
void lr_argv_add(GPtrArray *argv, const char *format, ...) G_GNUC_PRINTF(2, 3);
// `arguments` may be null.
void lr_argv_extend(GPtrArray *argv, const char *const *arguments);

static inline const char *const *lr_argv_get_strv(const GPtrArray *argv)
{
    return (const char *const *)argv->pdata;
}

// Shell text that parses back to the same argument or arguments, quoted only where necessary.
char *lr_shell_quote(const char *argument);
char *lr_argv_format(const char *const *argv);
