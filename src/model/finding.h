// A finding is a code with typed values. Its text is formatted from them, and no code reads it.
//
// The types are declared in model/findings/, one header per area:
//
//     LR_DEFINE_FINDING(test_timed_out, FAILURE, EXIT, "Test timed out (timeout={seconds}).");
//     lr_test_add_finding(test, LR_FINDING(test_timed_out), LR_VALUES(LR_SECONDS("seconds", 60)));
#pragma once

#include "model/findings/value.h"

typedef enum {
    LR_SEVERITY_FAILURE,       // a reason for a result other than passed or skipped
    LR_SEVERITY_INCONCLUSIVE,  // a requested check could not be applied; says what to supply
    LR_SEVERITY_WARNING,       // does not affect the verdict
    LR_SEVERITY_NOT_EVALUATED, // what the verdict does not cover, such as why a test was skipped
    LR_SEVERITY_NOTE,
} LrSeverity;

// Fault isolation needs this: a setup failure is not evidence against a node.
typedef enum {
    LR_CATEGORY_OTHER,
    LR_CATEGORY_SETUP, // the test never started: no program, no launcher, no image
    LR_CATEGORY_EXIT,  // it crashed, hung, or reported its own failure
    LR_CATEGORY_LOG,   // a table is truncated, failed, empty or unreadable
    LR_CATEGORY_DATA_MISMATCH,
    LR_CATEGORY_PERFORMANCE, // a target or gate
    LR_CATEGORY_BASELINE,    // a change against the baseline
    LR_CATEGORY_OUTLIER,
    LR_CATEGORY_FLEET,
} LrFindingCategory;

// The three texts are templates; see lr_format_message().
typedef struct {
    const char *code; // in summary.json, so users' scripts depend on it
    LrSeverity severity;
    LrFindingCategory category;
    const char *message; // one sentence, without the test's name
    const char *cause;   // the probable cause; or null
    const char *action;  // the next step; or null
} LrFindingType;

// `.cause = "..."` and `.action = "..."` may follow the message.
#define LR_DEFINE_FINDING(name, severity_name, category_name, ...)                                 \
    [[maybe_unused]] static const LrFindingType lr_finding_type_##name = {                         \
        .code = #name,                                                                             \
        .severity = LR_SEVERITY_##severity_name,                                                   \
        .category = LR_CATEGORY_##category_name,                                                   \
        .message = __VA_ARGS__}
#define LR_FINDING(name) (&lr_finding_type_##name)

typedef struct {
    const char *code; // static or interned
    LrSeverity severity;
    LrFindingCategory category;
    char *text;
    char *cause, *action;   // or null
    LrValue *values;        // those that are present; ends with a null name. A series is text here
    const LrSeries *series; // the evidence, where that is a series
    guint64 line;           // the evidence, where that is a line of the log
} LrFinding;

// `values` is copied, and may be null.
LrFinding *lr_finding_new(const LrFindingType *type, const LrValue *values);
LrFinding *lr_finding_copy(const LrFinding *finding);
void lr_finding_free(LrFinding *finding);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrFinding, lr_finding_free)

bool lr_finding_is(const LrFinding *finding, const LrFindingType *type);

// Compares code, severity and values. The line and the series' address are ignored.
guint lr_finding_hash(gconstpointer data);
gboolean lr_finding_equal(gconstpointer left, gconstpointer right);

// null when the value is absent or is a number.
const char *lr_finding_get_text(const LrFinding *finding, const char *name);
// NAN when the value is absent or is text.
double lr_finding_get_number(const LrFinding *finding, const char *name);

// Replaces each text and text value by what `transform` returns for it, such as a masked copy.
typedef char *(*LrTextTransformFunc)(gconstpointer data, const char *text);
void lr_finding_transform_text(LrFinding *finding, LrTextTransformFunc transform,
                               gconstpointer data);

GPtrArray *lr_findings_new();

// The array owns the result.
LrFinding *lr_findings_add(GPtrArray *findings, const LrFindingType *type, const LrValue *values);

// The first finding of that type; or null.
LrFinding *lr_findings_find(const GPtrArray *findings, const LrFindingType *type);
