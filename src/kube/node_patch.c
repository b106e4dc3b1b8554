#include "kube/node_patch.h"

#include "util/format.h"
#include "util/json.h"

#include <math.h>

// An Event's message is limited to 1 KiB.
constexpr int MAX_REASON_BYTES = 900;

bool lr_kube_node_has_own_cordon(json_t *node)
{
    if (!json_is_true(lr_json_path_get(node, "spec.unschedulable")))
        return false;
    size_t i;
    json_t *entry;
    bool is_own = false;
    json_array_foreach (lr_json_path_get(node, "metadata.managedFields"), i, entry) {
        if (!lr_json_path_get(entry, "fieldsV1.f:spec.f:unschedulable"))
            continue;
        if (!g_str_equal(lr_json_path_get_string(entry, "manager"), "linerate"))
            return false;
        is_own = true;
    }
    return is_own;
}

static json_t *find_taint(json_t *node, const char *key)
{
    return lr_json_path_find_element(lr_json_path_get(node, "spec.taints"), "key", key);
}

bool lr_kube_node_is_quarantined(json_t *node)
{
    return find_taint(node, LR_KUBE_FAILED_TAINT) || lr_kube_node_has_own_cordon(node);
}

static json_t *patch_new()
{
    return json_pack("{s{s{} s{}} s{}}", "metadata", "labels", "annotations", "spec");
}

static void require_unchanged(json_t *patch, json_t *node)
{
    json_object_set(json_object_get(patch, "metadata"), "resourceVersion",
                    lr_json_path_get(node, "metadata.resourceVersion"));
}

// Takes ownership of `value`.
static void set_spec(json_t *patch, json_t *node, const char *key, json_t *value)
{
    json_object_set_new(json_object_get(patch, "spec"), key, value);
    require_unchanged(patch, node);
}

static void set_taint(json_t *patch, json_t *node, const char *key, bool is_present)
{
    if (is_present == (find_taint(node, key) != nullptr))
        return;
    json_t *taints = json_array();
    size_t i;
    json_t *taint;
    json_array_foreach (lr_json_path_get(node, "spec.taints"), i, taint)
        if (!g_str_equal(lr_json_path_get_string(taint, "key"), key))
            json_array_append(taints, taint);
    if (is_present)
        json_array_append_new(taints, json_pack("{ss ss}", "key", key, "effect", "NoSchedule"));
    set_spec(patch, node, "taints", taints);
}

// `label` is "key=value".
static void set_label(json_t *patch, const char *label, bool is_present)
{
    const char *equals = strchr(label, '=');
    json_object_setn_new(lr_json_path_get(patch, "metadata.labels"), label, equals - label,
                         is_present ? json_string(equals + 1) : json_null());
}

static bool has_label(json_t *node, const char *label)
{
    g_auto(GStrv) parts = g_strsplit(label, "=", 2);
    return g_strcmp0(lr_json_path_find_entry(node, "metadata.labels", parts[0]), parts[1]) == 0;
}

json_t *lr_kube_build_hold_patch(json_t *node, const LrKubeSettings *settings,
                                 const char *namespace)
{
    json_t *patch = patch_new();
    if (namespace)
        require_unchanged(patch, node);
    set_label(patch, settings->labels.candidate, namespace != nullptr);
    json_object_set_new(lr_json_path_get(patch, "metadata.labels"), LR_KUBE_HOLDER_LABEL,
                        lr_json_from_string(namespace));
    set_taint(patch, node, LR_KUBE_RESERVED_TAINT, namespace && settings->selection.reserve);
    return patch;
}

// Of the labels in `names`, by verdict, leaves only that of `verdict`, which may be null.
static void choose_label(json_t *patch, json_t *names, const char *verdict)
{
    const LrNodeVerdict verdicts[] = {LR_NODE_UNDECIDED, LR_NODE_PASSED, LR_NODE_FAILED,
                                      LR_NODE_FLAKY};
    for (guint i = 0; i < G_N_ELEMENTS(verdicts); i++) {
        const char *label = lr_json_path_get_string(names, lr_node_verdict_to_string(verdicts[i]));
        if (*label)
            set_label(patch, label, false);
    }
    if (verdict && json_object_get(names, verdict))
        set_label(patch, lr_json_path_get_string(names, verdict), true);
}

static void label_stage(json_t *patch, const LrKubeSettings *settings, const LrNode *verdict,
                        const char *stage)
{
    gpointer value;
    const char *name = g_hash_table_lookup_extended(verdict->stage_verdicts, stage, nullptr, &value)
                           ? lr_node_verdict_to_string(GPOINTER_TO_INT(value))
                           : nullptr;
    json_t *own = json_object_get(settings->labels.by_stage, stage);
    g_autofree char *label = g_strconcat(settings->labels.stage_prefix, stage, "=", name, nullptr);
    if (own)
        choose_label(patch, own, name);
    else
        set_label(patch, label, name != nullptr);
}

static char *format_reasons(const LrNode *verdict, const char *summary)
{
    g_autoptr(GString) text = g_string_new(summary);
    LR_FOREACH (char, reason, verdict->reasons)
        if (!summary || !g_str_has_suffix(summary, reason))
            g_string_append_printf(text, "%s%s", text->len ? " " : "", reason);
    if (text->len > MAX_REASON_BYTES)
        g_string_append(g_string_truncate(text, MAX_REASON_BYTES), "...");
    return lr_sanitize_text(text->str);
}

// A null `text` removes the annotation.
static void set_annotation(json_t *patch, const char *key, const char *text)
{
    json_object_set_new(lr_json_path_get(patch, "metadata.annotations"), key,
                        lr_json_from_string(text));
}

static void set_schedulable(json_t *patch, json_t *node, const LrKubeNodeUpdate *update)
{
    if (update->verdict->verdict == LR_NODE_PASSED) {
        set_taint(patch, node, LR_KUBE_FAILED_TAINT, false);
        if (lr_kube_node_has_own_cordon(node))
            set_spec(patch, node, "unschedulable", json_null());
    } else if (update->verdict->verdict == LR_NODE_FAILED) {
        if (update->quarantine_mode == LR_KUBE_QUARANTINE_TAINT)
            set_taint(patch, node, LR_KUBE_FAILED_TAINT, true);
        if (update->quarantine_mode == LR_KUBE_QUARANTINE_CORDON &&
            !json_is_true(lr_json_path_get(node, "spec.unschedulable")))
            set_spec(patch, node, "unschedulable", json_true());
    }
}

static char *format_current_time()
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    return g_date_time_format(now, "%Y-%m-%dT%H:%M:%SZ");
}

json_t *lr_kube_build_verdict_patch(json_t *node, const LrKubeSettings *settings,
                                    const LrKubeNodeUpdate *update)
{
    const LrNode *verdict = update->verdict;
    bool decided = verdict->verdict != LR_NODE_UNDECIDED;
    json_t *patch = patch_new();
    g_autofree char *now = format_current_time();
    set_annotation(patch, LR_KUBE_ATTEMPT_ANNOTATION, now);
    // An undecided verdict does not remove a failed label.
    if (!decided && has_label(node, lr_json_path_get_string(settings->labels.by_verdict, "failed")))
        return patch;

    for (const char *const *stage = update->stages; *stage; stage++)
        label_stage(patch, settings, verdict, *stage);
    choose_label(patch, settings->labels.by_verdict, lr_node_verdict_to_string(verdict->verdict));
    g_autofree char *reasons = format_reasons(verdict, update->summary);
    set_annotation(patch, settings->annotations.reason, *reasons ? reasons : nullptr);
    LrFormatBuffer bandwidth = lr_format_number(verdict->bandwidth);
    set_annotation(patch, settings->annotations.bandwidth,
                   isnan(verdict->bandwidth) ? nullptr : bandwidth.text);
    if (decided)
        set_annotation(patch, settings->annotations.time, now);
    set_schedulable(patch, node, update);
    return patch;
}

json_t *lr_kube_build_verdict_event(json_t *node, const LrNode *verdict)
{
    const char *name = lr_node_verdict_to_string(verdict->verdict);
    g_autofree char *reasons = format_reasons(verdict, nullptr);
    g_autofree char *now = format_current_time();
    return json_pack(
        "{s{ss+} s{ss ss ss ss} ss so so s{ss} ss ss si}", "metadata", "generateName",
        verdict->name, ".linerate-", "involvedObject", "apiVersion", "v1", "kind", "Node", "name",
        verdict->name, "uid", lr_json_path_get_string(node, "metadata.uid"), "type",
        verdict->verdict == LR_NODE_PASSED ? "Normal" : "Warning", "reason",
        json_sprintf("Validation%c%s", g_ascii_toupper(name[0]), name + 1), "message",
        json_sprintf("Validation: %s%s%s", name, *reasons ? ". " : "", reasons), "source",
        "component", "linerate", "firstTimestamp", now, "lastTimestamp", now, "count", 1);
}
