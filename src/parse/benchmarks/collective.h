// Shared by the parsers of nccl-tests and rccl-tests: identifies the collective and the versions.
#pragma once

#include "model/collective.h"
#include "parse/benchmark_parser.h"

// Returns the interned nccl-tests name for "AllReduce", "all_reduce_perf_mpi" or
// "/bin/all_reduce_perf". An unknown name is returned in lower case.
const char *lr_collective_normalize_name(const LrCell *name);
// The same for a program, but null if its name is not that of a collective's binary.
const char *lr_collective_from_program(const LrCell *program);
// The collective of the one *_perf program in a command line; or null.
const char *lr_collective_find_in_command(const char *line);

// Whether a name such as that of a file mentions one collective.
bool lr_collective_is_in_text(const char *text);

// `code` is 22807 for 2.28.7.
void lr_collective_add_library(LrTable *table, guint64 code);

void lr_collective_note_unchecked(LrTable *table, bool checked);

// The properties of a table's rows that identify its collective.
typedef struct {
    bool is_known; // a row with a size has been seen
    bool is_old;   // the layout omits the columns that do not apply
    LrRedopCell redop;
    bool has_root;
    bool checks;         // out of place
    bool skips_in_place; // its check cell is N/A
    bool checks_in_place;
    double parts;        // size over count times width; 0 when unknown
    double algbw, busbw; // of the fastest row
} LrRowSignature;

// Sets the table's operation, and its rank count if that is unknown and the rows imply it. Adds a
// diagnostic if the operation is ambiguous or comes from the file name.
void lr_collective_infer(LrInvocationState *invocation, const LrRowSignature *signature);
