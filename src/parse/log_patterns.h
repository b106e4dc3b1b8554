// Finds the patterns of launchers and benchmarks in a line.
#pragma once

#include "parse/benchmark_parser.h"

// Returns the most severe pattern in `line`; or null. A benchmark's patterns of kind ERROR match
// only if it is `current`. `owner` is set to the parser that has the pattern, or to null for a
// launcher's.
const LrLogPattern *lr_log_pattern_find(const LrLine *line, const LrBenchmarkParser *current,
                                        const LrBenchmarkParser **owner);
