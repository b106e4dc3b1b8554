// The names of the files that a report writes to its output directory and its bundle.
#pragma once

#define LR_PAGE_FILE "report.html"
#define LR_SUMMARY_JSON_FILE "summary.json"
#define LR_SUMMARY_MARKDOWN_FILE "summary.md"
#define LR_MEASUREMENTS_FILE "measurements.csv"
#define LR_JUNIT_FILE "junit.xml"
#define LR_PROMETHEUS_FILE "metrics.prom"
#define LR_PASSED_HOSTS_FILE "good-hosts.txt"
#define LR_FAILED_HOSTS_FILE "bad-hosts.txt"
#define LR_UNDECIDED_HOSTS_FILE "unsure-hosts.txt"
#define LR_INVENTORY_JSON_FILE "inventory.json"
#define LR_INVENTORY_CSV_FILE "inventory.csv"
#define LR_BUNDLE_FILE "bundle.zip"
#define LR_CHECKSUMS_FILE "SHA256SUMS"
// Archive members and standard input are copied here, so that the page can link to them.
#define LR_INPUT_COPIES_DIRECTORY "report-files"

// true for each name above and for the report settings. Input discovery skips them in an output
// directory.
bool lr_is_output_file_name(const char *name);
