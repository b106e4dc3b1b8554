#include "model/inventory/node_summary.h"

#include "model/findings/execution.h"

// Not a link or a switch that the node also touches. One with a cause is preferred.
static const LrFault *find_own_fault(const LrFleet *fleet, const LrNode *node)
{
    const LrFault *found = nullptr;
    LR_FOREACH (LrFault, fault, fleet->faults)
        if (fault->verdict == LR_NODE_FAILED && lr_component_is_within_node(fault->component) &&
            fault->nodes->pdata[0] == node->name && (!found || (fault->cause && !found->cause)))
            found = fault;
    return found;
}

// A health script says on its last line what is wrong.
static const char *find_last_output(const LrFault *fault)
{
    LR_FOREACH (const LrTest, test, fault->evidence) {
        const LrFinding *finding = lr_findings_find(test->findings, LR_FINDING(process_failed));
        if (finding && lr_finding_get_text(finding, "output"))
            return lr_finding_get_text(finding, "output");
    }
    return nullptr;
}

static bool append_measurement(GString *out, const LrFinding *finding)
{
    const LrValue *measured = lr_values_find(finding->values, "measured");
    const LrValue *expected = lr_values_find(finding->values, "expected");
    if (!measured || !expected || measured->type != LR_VALUE_NUMBER ||
        g_strcmp0(measured->text, "GB/s") != 0)
        return false;
    g_string_append_printf(out, "%.3g of %.3g GB/s; ", measured->number, expected->number);
    return true;
}

static void append_first_measurement(GString *out, const LrFault *fault)
{
    if (append_measurement(out, fault->finding) || !fault->evidence->len)
        return;
    LR_FOREACH (const LrFinding, finding, ((const LrTest *)fault->evidence->pdata[0])->findings)
        if (finding->severity == LR_SEVERITY_FAILURE && append_measurement(out, finding))
            return;
}

char *lr_fleet_summarize_node(const LrFleet *fleet, const LrNode *node)
{
    const LrFault *fault = find_own_fault(fleet, node);
    if (!fault)
        return nullptr;
    const char *cause = fault->cause ?: find_last_output(fault);
    if (!cause)
        return g_strdup(fault->message);
    GString *summary = g_string_new(nullptr);
    g_string_printf(summary, "%s: ", fault->name);
    append_first_measurement(summary, fault);
    g_string_append(summary, cause);
    if (fault->cause && fault->action)
        g_string_append_printf(summary, "; %s", fault->action);
    if (!g_str_has_suffix(summary->str, "."))
        g_string_append_c(summary, '.');
    // The message of a defect says no more than its cause.
    if (g_strcmp0(fault->finding->cause, cause) != 0)
        g_string_append_printf(summary, " %s", fault->message);
    return g_string_free(summary, false);
}
