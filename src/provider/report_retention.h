// Keeps the reports of periodic runs from filling their volume.
#pragma once

#include "util/base.h"

// Marks `directory` as one that may be deleted, and deletes the oldest marked directories beside it
// until no more than `keep` are left.
bool lr_report_retention_apply(const char *directory, guint keep, GError **error);
