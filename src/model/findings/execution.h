// Findings about how a test was started and how its process ended.
#pragma once

#include "model/finding.h"

// Tests that are skipped.
LR_DEFINE_FINDING(test_skipped, NOT_EVALUATED, SETUP, "{reason}");
LR_DEFINE_FINDING(too_few_gpus, NOT_EVALUATED, SETUP,
                  "Test needs {expected:GPU} per node; found {measured}.");
LR_DEFINE_FINDING(too_few_nodes, NOT_EVALUATED, SETUP,
                  "Test needs {expected:node}; the run has {measured}[ (use {flag})].");
LR_DEFINE_FINDING(optional_program_not_found, NOT_EVALUATED, SETUP,
                  "Program {path} was not found.");
LR_DEFINE_FINDING(test_directory_not_found, NOT_EVALUATED, SETUP,
                  "Directory {path} was not found.");

// Tests that cannot start.
LR_DEFINE_FINDING(program_not_found, FAILURE, SETUP, "Program {path} was not found[; {advice}].");
LR_DEFINE_FINDING(unclosed_quote, FAILURE, SETUP, "Unclosed quote in {key}: {arguments}");
LR_DEFINE_FINDING(requirements_not_found, FAILURE, SETUP,
                  "Requirements file {path} was not found.");
LR_DEFINE_FINDING(pytest_on_remote_host, FAILURE, SETUP, "pytest runs only on the local host.");
LR_DEFINE_FINDING(pytest_without_directory, FAILURE, SETUP, "pytest requires test_dir.");
LR_DEFINE_FINDING(python_setup_failed, FAILURE, SETUP,
                  "Python environment setup failed[: {reason}].");
LR_DEFINE_FINDING(
    image_unavailable, FAILURE, SETUP, "Container image {image} is unavailable: {reason}.",
    .action = "check the image's name, the registry credentials and container.cache_dir");
LR_DEFINE_FINDING(launch_failed, FAILURE, SETUP, "Test could not be started: {reason}.");

// How the process ended.
LR_DEFINE_FINDING(test_timed_out, FAILURE, EXIT, "Test timed out (timeout={timeout_seconds} s).");
LR_DEFINE_FINDING(timeout_exit_status, FAILURE, EXIT,
                  "Process exited with status {status}, which indicates a timeout.");
LR_DEFINE_FINDING(process_signaled, FAILURE, EXIT,
                  "Process was terminated by signal {signal} ({signal_name}).");
LR_DEFINE_FINDING(test_stopped, FAILURE, EXIT, "Test was stopped[: {reason}].");
LR_DEFINE_FINDING(process_failed, FAILURE, EXIT,
                  "Process exited with status {status}[: {reason}][; last output: \"{output}\"].");
LR_DEFINE_FINDING(debug_build, WARNING, SETUP,
                  "Test ran on a debug build of RCCL, which is slower than a release build.");
// Its category is that of the first attempt's finding.
LR_DEFINE_FINDING(first_attempt_failed, FAILURE, EXIT, "First attempt: {reason}");

// The cases of gtest and pytest.
LR_DEFINE_FINDING(cases_failed, FAILURE, EXIT, "{count:case} failed[; first: {case}].");
LR_DEFINE_FINDING(case_summary_missing, FAILURE, EXIT,
                  "Process exited with status 0 without a complete {framework} summary.");
LR_DEFINE_FINDING(gtest_flag_rejected, FAILURE, SETUP,
                  "gtest printed its help and ran no case, as it does for an unknown --gtest_ "
                  "flag.");
LR_DEFINE_FINDING(gtest_report_missing, FAILURE, SETUP,
                  "gtest printed no cases and wrote no report[; rank 0 needs access to {path}].");
LR_DEFINE_FINDING(all_cases_skipped, NOT_EVALUATED, OTHER, "Every case was skipped[: {reason}].");
LR_DEFINE_FINDING(no_case_ran, NOT_EVALUATED, OTHER, "No case ran[ with the filter '{filter}'].");
LR_DEFINE_FINDING(cases_skipped, NOT_EVALUATED, OTHER, "{count} of {total} cases were skipped.");
LR_DEFINE_FINDING(no_gtest_cases, WARNING, OTHER,
                  "Program reported no gtest cases, so only its exit status was evaluated.");

LR_DEFINE_FINDING(recorded_baselines_ignored, INCONCLUSIVE, BASELINE,
                  "The baselines recorded with these runs are ignored when several runs are read "
                  "together; use --baseline to set one for all.");
