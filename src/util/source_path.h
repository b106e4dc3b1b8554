// A source is an input's path as the user knows it: "logs/a.log", or "vendor.tar:a.log" for the
// member of an archive.
#pragma once

#include "util/base.h"

// true if `position` in `source` is a slash, or the colon after the name of an archive. Any other
// colon is part of a file name.
bool lr_source_is_separator(const char *source, const char *position);
