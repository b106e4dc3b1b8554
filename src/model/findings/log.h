// Findings about the content of a log. Their `line` is that of the log.
#pragma once

#include "model/finding.h"

// The reasons for a table's status.
LR_DEFINE_FINDING(data_mismatch, FAILURE, DATA_MISMATCH,
                  "Data mismatch[ at {size_bytes}][, {placement}][: {element_count:element}].");
LR_DEFINE_FINDING(data_check_failed, FAILURE, DATA_MISMATCH,
                  "The benchmark's data check failed[: {line_text}].");
LR_DEFINE_FINDING(run_failed, FAILURE, LOG, "Run failed: {line_text}");
LR_DEFINE_FINDING(run_cancelled, FAILURE, LOG, "Run was cancelled: {line_text}");
LR_DEFINE_FINDING(below_min_bw, FAILURE, LOG, "Average busbw is below NCCL_TESTS_MIN_BW.");
LR_DEFINE_FINDING(table_truncated, FAILURE, LOG, "Table is truncated after {row_count:row}.");
LR_DEFINE_FINDING(row_truncated, FAILURE, LOG, "Log ends inside a row.");
LR_DEFINE_FINDING(record_list_truncated, FAILURE, LOG, "A list of records starts inside another.");
LR_DEFINE_FINDING(heading_missing, FAILURE, LOG,
                  "Rows cannot be parsed: their heading is missing.");
LR_DEFINE_FINDING(heading_incomplete, FAILURE, LOG,
                  "Rows cannot be parsed: their heading is incomplete, as after line wrapping.");
LR_DEFINE_FINDING(unit_unsupported, FAILURE, LOG,
                  "Heading has the unit {printed_unit}; expected B, us and GB/s.");
LR_DEFINE_FINDING(trailer_without_rows, FAILURE, LOG,
                  "Trailer has no table before it, as in a rotated log.");
LR_DEFINE_FINDING(no_rows, FAILURE, LOG, "Table has no rows.");
LR_DEFINE_FINDING(no_table, FAILURE, LOG, "Log contains no table.");
LR_DEFINE_FINDING(client_table_missing, FAILURE, LOG,
                  "Log has a server's output, but no table from its client.");

LR_DEFINE_FINDING(
    ranks_not_joined, FAILURE, SETUP,
    "Processes ran separately, each with its own rank 0, so no traffic crossed between them. Check "
    "the benchmark's MPI build.",
    .cause = "The benchmark was built without this MPI, or srun has the wrong --mpi plugin.",
    .action = "Rebuild it with MPI=1 against the launcher's MPI, or set srun's --mpi.");

// A value that could not be parsed may be the slow one.
LR_DEFINE_FINDING(unreadable_rows, FAILURE, LOG,
                  "{row_count:row} could not be parsed; the first is: {line_text}");
LR_DEFINE_FINDING(invalid_cell, FAILURE, LOG,
                  "Invalid value: {metric}[ at {size_bytes}] is {cell_text}.");

LR_DEFINE_FINDING(benchmark_warning, WARNING, LOG, "Log has a warning: {line_text}");
LR_DEFINE_FINDING(row_after_trailer, WARNING, LOG, "Ignored a row after the trailer: {line_text}");

LR_DEFINE_FINDING(average_mismatch, INCONCLUSIVE, LOG,
                  "Rows are missing or altered: their average busbw is {measured}, but the "
                  "trailer has {expected}. Supply the original log.");
LR_DEFINE_FINDING(row_missing, INCONCLUSIVE, LOG,
                  "Rows are missing: the sweep includes {size_bytes}, but the table has no row for "
                  "it. Supply the original log.");

LR_DEFINE_FINDING(data_not_checked, NOT_EVALUATED, LOG, "Data was not checked for mismatches.");
LR_DEFINE_FINDING(mixed_gpu_models, NOT_EVALUATED, LOG,
                  "Ranks have different GPU models; the first is {gpu}.");
LR_DEFINE_FINDING(operation_from_file_name, NOT_EVALUATED, LOG,
                  "Rows match {candidates}; {operation} is taken from the file name.");
LR_DEFINE_FINDING(operation_ambiguous, NOT_EVALUATED, LOG,
                  "Log does not name its collective, and the rows match {candidates}; specify it "
                  "with --operation.");
