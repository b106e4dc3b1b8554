// Findings about input files, run directories and launch records.
#pragma once

#include "model/finding.h"

LR_DEFINE_FINDING(artifact_withheld, WARNING, OTHER,
                  "Binary file {path} contains a secret, and is excluded from the bundle.");

LR_DEFINE_FINDING(log_unrecognized, INCONCLUSIVE, LOG,
                  "File is named like the log {sibling}, but contains no benchmark output. Supply "
                  "the log of that run, or remove the file if it is not a log.");

// Files in an input directory that are not tests, but might be failed ones.
LR_DEFINE_FINDING(skipped_unrecognized, NOT_EVALUATED, LOG, "Skipped {path}: no benchmark output.");
LR_DEFINE_FINDING(skipped_server_side, NOT_EVALUATED, LOG,
                  "Skipped {path}: log of a server or rank that prints no table.");
LR_DEFINE_FINDING(skipped_broken_link, NOT_EVALUATED, LOG, "Skipped {path}: broken symbolic link.");
LR_DEFINE_FINDING(
    skipped_external_link, NOT_EVALUATED, LOG,
    "Skipped {path}: symbolic link out of the directory; pass it as an operand to read it.");
LR_DEFINE_FINDING(skipped_archive_links, NOT_EVALUATED, LOG,
                  "Skipped {link_count:link} in the archive {path}.");
LR_DEFINE_FINDING(skipped_extracted_archive, NOT_EVALUATED, LOG,
                  "Skipped {path}: the directory of the same name was read.");
LR_DEFINE_FINDING(skipped_bundle, NOT_EVALUATED, LOG,
                  "Skipped {path}: bundle of an earlier report; pass it as an operand to read it.");
LR_DEFINE_FINDING(skipped_more_files, NOT_EVALUATED, LOG,
                  "Skipped {file_count:more file} that might be logs.");

LR_DEFINE_FINDING(log_missing, FAILURE, SETUP, "Log {path} is missing.");
LR_DEFINE_FINDING(log_unreadable, FAILURE, LOG, "Log cannot be read: {reason}.");
LR_DEFINE_FINDING(log_line_too_long, NOT_EVALUATED, LOG,
                  "Log was not parsed: it has a line that is too long for a benchmark's output.");
LR_DEFINE_FINDING(bundle_logs_missing, FAILURE, LOG,
                  "The bundle lacks {log_count:log} that it was created with, such as {path}.");
LR_DEFINE_FINDING(run_unfinished, INCONCLUSIVE, OTHER,
                  "The run is unfinished: {test_count}[ of {planned_count}] tests ended. Finish it "
                  "with 'linerate {command} --resume DIRECTORY'.");

LR_DEFINE_FINDING(cloudai_workload_unsupported, NOT_EVALUATED, OTHER,
                  "CloudAI workload[ {workload}] is not a supported benchmark.");
LR_DEFINE_FINDING(cloudai_job_failed, FAILURE, EXIT, "Slurm job ended in state {state}.");
LR_DEFINE_FINDING(cloudai_task_failed, FAILURE, EXIT, "Task exited with status {exit_status}.");
LR_DEFINE_FINDING(cloudai_file_invalid, FAILURE, EXIT,
                  "{path} is missing or invalid: the task did not finish.");

// See evaluate/launch_checks.c.
LR_DEFINE_FINDING(table_not_printed, FAILURE, LOG, "{benchmark} printed no table.");
LR_DEFINE_FINDING(table_lost, FAILURE, SETUP,
                  "Log {path} no longer contains the table that the run recorded.");
