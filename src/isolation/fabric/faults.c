#include "isolation/fabric/faults.h"

#include "isolation/name_list.h"
#include "model/findings/fabric.h"
#include "model/findings/fleet.h"

#include <math.h>

constexpr int MAX_EVIDENCE_TESTS = 8;
constexpr int MAX_NAMED_PARTNERS = 16;

LrFabricFault *lr_fabric_fault_new(const LrFindingType *type, LrComponentKind component,
                                   LrNodeVerdict verdict)
{
    LrFabricFault *fault = g_new(LrFabricFault, 1);
    *fault = (LrFabricFault){
        .type = type,
        .component = component,
        .verdict = verdict,
        .nodes = g_array_new(false, false, sizeof(guint)),
        .partners = g_array_new(false, false, sizeof(guint)),
        .evidence = g_ptr_array_new(),
        .measured_gbs = NAN,
        .expected_gbs = NAN,
        .threshold_gbs = NAN,
    };
    return fault;
}

void lr_fabric_fault_free(LrFabricFault *fault)
{
    g_array_unref(fault->nodes);
    g_array_unref(fault->partners);
    g_ptr_array_unref(fault->evidence);
    g_free(fault);
}

void lr_fabric_fault_add_evidence(LrFabricFault *fault, const LrTest *test)
{
    if (fault->evidence->len < MAX_EVIDENCE_TESTS &&
        !g_ptr_array_find(fault->evidence, test, nullptr))
        g_ptr_array_add(fault->evidence, (gpointer)test);
}

void lr_fabric_fault_add_cell(LrFabricFault *fault, const LrFabricMatrix *matrix,
                              const LrFabricCell *cell)
{
    fault->failure_count++;
    fault->has_mismatch |= cell->outcome == LR_MEASUREMENT_DATA_MISMATCH;
    fault->measured_gbs =
        fmin(fault->measured_gbs, lr_fabric_round_gbs(lr_fabric_cell_get_bandwidth(cell)));
    lr_fabric_fault_add_evidence(fault, matrix->tests->pdata[cell->launch]);
}

void lr_fabric_fault_add_partner(LrFabricFault *fault, guint node)
{
    guint index = 0;
    while (index < fault->partners->len && g_array_index(fault->partners, guint, index) < node)
        index++;
    bool is_listed =
        index < fault->partners->len && g_array_index(fault->partners, guint, index) == node;
    if (!is_listed && fault->partners->len < MAX_NAMED_PARTNERS)
        g_array_insert_val(fault->partners, index, node);
}

const LrFindingType *lr_fabric_select_explanation(LrNodeVerdict verdict,
                                                  const LrFindingType *if_failed)
{
    if (verdict == LR_NODE_FAILED)
        return if_failed;
    return verdict == LR_NODE_FLAKY ? LR_FINDING(intermittent) : LR_FINDING(insufficient_evidence);
}

static const LrFindingType *select_detail_type(const LrFabricFault *fault)
{
    if (fault->has_mismatch)
        return LR_FINDING(pair_data_mismatch);
    if (isnan(fault->measured_gbs) || isnan(fault->threshold_gbs))
        return fault->detail;
    return fault->direction ? LR_FINDING(direction_below_threshold)
                            : LR_FINDING(pair_below_threshold);
}

// May return null.
static LrFinding *build_detail(const LrFabricFault *fault)
{
    const LrFindingType *type = select_detail_type(fault);
    if (type)
        return lr_finding_new(type,
                              LR_VALUES(LR_TEXT("direction", fault->direction),
                                        LR_NUMBER("threshold", fault->threshold_gbs, "GB/s")));
    LR_FOREACH (LrTest, test, fault->evidence)
        LR_FOREACH (LrFinding, finding, test->findings)
            if (finding->severity == LR_SEVERITY_FAILURE)
                return lr_finding_copy(finding);
    return nullptr;
}

static char *format_suspects(const LrFabricFault *fault, const LrFabricLayout *layout,
                             const char *link_separator)
{
    if (fault->component != LR_COMPONENT_LINK)
        return lr_names_format_selection(layout->nodes, fault->nodes);
    return g_strconcat(layout->nodes->pdata[g_array_index(fault->nodes, guint, 0)], link_separator,
                       layout->nodes->pdata[g_array_index(fault->nodes, guint, 1)], nullptr);
}

static char *format_name(const LrFabricFault *fault, const LrFabricLayout *layout)
{
    if (fault->component == LR_COMPONENT_SETUP)
        return g_strdup("set-up");
    if (fault->component == LR_COMPONENT_SWITCH && !fault->switch_name)
        return g_strconcat("rail ", fault->rail, nullptr);
    g_autofree char *name =
        fault->switch_name ? g_strdup(fault->switch_name) : format_suspects(fault, layout, " - ");
    return g_strjoin(" ", name, fault->rail, nullptr);
}

void lr_fabric_fault_publish(const LrFabricFault *fault, LrReport *report,
                             const LrFabricLayout *layout, const char *stage)
{
    bool is_one_node = lr_component_is_within_node(fault->component);
    bool names_rail = fault->rail && fault->component == LR_COMPONENT_LINK;
    g_autofree char *label =
        g_strconcat("stage ", stage, names_rail ? " on rail " : nullptr, fault->rail, nullptr);
    g_autofree char *name = format_name(fault, layout);
    g_autofree char *hosts = format_suspects(fault, layout, " and ");
    g_autofree char *partners =
        fault->partners->len ? lr_names_format_selection(layout->nodes, fault->partners) : nullptr;
    g_autoptr(LrFinding) detail = build_detail(fault);
    const LrFinding *finding = lr_findings_add(
        report->findings, fault->type,
        LR_VALUES(
            LR_TEXT("stage", stage), LR_TEXT("label", label), LR_TEXT("rail", fault->rail),
            LR_TEXT("name", hosts), LR_TEXT("host", is_one_node ? hosts : nullptr),
            LR_TEXT("hosts", is_one_node ? nullptr : hosts),
            LR_TEXT("switches", fault->switch_name), LR_TEXT("partners", partners),
            LR_TEXT("verdict", lr_node_verdict_to_string(fault->verdict)),
            LR_INTEGER("failure_count", fault->failure_count), LR_INTEGER("round", fault->round),
            LR_TEXT("direction", fault->direction),
            LR_NUMBER("measured", fault->measured_gbs, "GB/s"),
            LR_NUMBER("expected", fault->expected_gbs, "GB/s"),
            LR_NUMBER("threshold", fault->threshold_gbs, "GB/s"),
            LR_TEXT("explanation_code", fault->explanation ? fault->explanation->code : nullptr),
            LR_TEXT("explanation", fault->explanation ? fault->explanation->message : nullptr),
            LR_TEXT("detail_code", detail ? detail->code : nullptr),
            LR_TEXT("detail", detail ? detail->text : nullptr)));
    LrFault *added = lr_fleet_add_fault(report->fleet, fault->component, name, fault->verdict);
    added->cause = g_strdup(detail ? detail->cause : nullptr);
    added->action = g_strdup(detail ? detail->action : nullptr);
    LR_FOREACH (LrTest, test, fault->evidence)
        lr_fault_add_evidence(added, test);
    lr_fault_set_finding(added, finding);
    LR_FOREACH_VALUE (guint, node, fault->nodes)
        lr_fault_add_node(added,
                          lr_fleet_get_or_add_node(report->fleet, layout->nodes->pdata[*node]));
}
