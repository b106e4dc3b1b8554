#include "util/error.h"

#include <errno.h>

G_DEFINE_QUARK(linerate, lr_error)

bool lr_fail(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(LR_ERROR, 0, format, arguments));
    va_end(arguments);
    return false;
}

bool lr_fail_errno(GError **error, const char *format, ...)
{
    const char *cause = g_strerror(errno);
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return lr_fail(error, "%s: %s", what, cause);
}
