// Records what a parser finds out about a table, as codes from model/findings/log.h.
#pragma once

#include "model/findings/log.h"

// Does nothing if the table has an equal finding, or too many of this type.
void lr_table_add_finding(LrTable *table, const LrFindingType *type, const LrValue *values);

// Sets the status unless the current one is at least as severe. The finding gives the reason, and
// replaces that of the previous status. `line` and `line_text` are the evidence.
void lr_table_escalate_status(LrTable *table, LrTableStatus status, guint64 line,
                              const char *line_text, const LrFindingType *type,
                              const LrValue *values);
