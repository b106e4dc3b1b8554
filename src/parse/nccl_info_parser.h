// Extracts hardware, versions and settings from the messages of NCCL's INFO lines.
#pragma once

#include "model/table.h"

// A quick test by prefix. `message` ends at a NUL or a line terminator.
bool lr_nccl_info_may_parse(const char *message);
// `host` is the name in the line's prefix; or null.
void lr_nccl_info_parse_message(LrTable *table, const char *host, const char *message);
// Call after the last message. NCCL names its network "IB" for either link layer; this corrects
// the table's transport.
void lr_nccl_info_finish(LrTable *table);

// Parses a line such as "NCCL version 2.18.3+cuda12.2". Returns false for any other line.
bool lr_nccl_parse_version(LrTable *table, const char *text);
// Returns the name that LrTable.algorithm has for "RING" or "NVLSTree"; null if it is unknown.
const char *lr_nccl_find_algorithm(const char *name, gsize length);
