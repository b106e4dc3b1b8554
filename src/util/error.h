// The error domain, and helpers that set a GError.
#pragma once

#include <glib.h>

#define LR_ERROR (lr_error_quark())
GQuark lr_error_quark();

// Sets `error` and returns false. A message names the file, the line and the cause.
bool lr_fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

// Like lr_fail(), with ": " and the text of errno appended.
bool lr_fail_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
