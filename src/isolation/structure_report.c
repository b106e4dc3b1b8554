#include "isolation/structure_report.h"

#include "isolation/name_list.h"
#include "model/findings/fleet.h"

#include <math.h>

constexpr int MAX_NAMED_PARTITIONS = 8;

static LrNode *get_node(const LrStructureReport *target, guint index)
{
    return lr_fleet_get_or_add_node(target->report->fleet, target->node_names->pdata[index]);
}

// Null if the report already has that fault.
static LrFault *add_fault(const LrStructureReport *target, LrComponentKind component,
                          const char *name, LrNodeVerdict verdict, const LrFindingType *type,
                          const LrValue *values)
{
    LrFleet *fleet = target->report->fleet;
    LR_FOREACH (LrFault, fault, fleet->faults)
        if (fault->component == component && fault->verdict == verdict &&
            g_str_equal(fault->name, name))
            return nullptr;
    LrFault *fault = lr_fleet_add_fault(fleet, component, name, verdict);
    // Before the evidence, whose causes are about single tests.
    lr_fault_set_finding(fault, lr_findings_add(target->report->findings, type, values));
    for (guint i = 0; target->evidence && i < target->evidence->len; i++)
        lr_fault_add_evidence(fault, target->evidence->pdata[i]);
    return fault;
}

// A GPtrArray of node names for each partition.
static GPtrArray *list_partitions(const LrStructureReport *target,
                                  const LrFabricStructure *structure)
{
    GPtrArray *partitions = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < structure->partition_count; i++)
        g_ptr_array_add(partitions, g_ptr_array_new());
    for (guint node = 0; node < target->node_names->len; node++)
        if (structure->partitions[node] != LR_NO_PARTITION)
            g_ptr_array_add(partitions->pdata[structure->partitions[node]],
                            target->node_names->pdata[node]);
    return partitions;
}

static char *format_partitions(const GPtrArray *partitions)
{
    GString *text = g_string_new(nullptr);
    for (guint i = 0; i < MIN(partitions->len, MAX_NAMED_PARTITIONS); i++) {
        g_autofree char *hostlist = lr_names_format(partitions->pdata[i]);
        g_string_append_printf(text, "%s%s", i ? " | " : "", hostlist);
    }
    if (partitions->len > MAX_NAMED_PARTITIONS)
        g_string_append_printf(text, " | %u more", partitions->len - MAX_NAMED_PARTITIONS);
    return g_string_free(text, false);
}

// The switches of the nodes that are `is_selected`. Exactly two are joined as the ends of a link.
static char *format_switches(const LrStructureReport *target, const bool *is_selected)
{
    g_autofree bool *is_listed = g_new0(bool, target->switch_names->len);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint node = 0; node < target->node_names->len; node++) {
        guint index = target->matrix->switch_indexes[node];
        if (is_selected[node] && !is_listed[index]) {
            is_listed[index] = true;
            g_ptr_array_add(names, target->switch_names->pdata[index]);
        }
    }
    if (names->len == 2)
        return g_strconcat(names->pdata[0], " - ", names->pdata[1], nullptr);
    return lr_names_format(names);
}

static void add_selected_nodes(const LrStructureReport *target, LrFault *fault,
                               const bool *is_selected)
{
    for (guint node = 0; fault && node < target->node_names->len; node++)
        if (is_selected[node])
            lr_fault_add_node(fault, get_node(target, node));
}

// The largest partition that spans several switches, whose uplinks therefore work.
static guint find_main_partition(const LrStructureReport *target,
                                 const LrFabricStructure *structure, const GPtrArray *partitions)
{
    const guint *switches = target->matrix->switch_indexes;
    g_autofree guint *first_switches = g_new(guint, partitions->len);
    for (guint node = target->node_names->len; node-- > 0;)
        if (structure->partitions[node] != LR_NO_PARTITION)
            first_switches[structure->partitions[node]] = switches[node];
    guint largest = LR_NO_PARTITION, max_size = 0;
    for (guint node = 0; node < target->node_names->len; node++) {
        guint partition = structure->partitions[node];
        if (partition == LR_NO_PARTITION || switches[node] == first_switches[partition])
            continue;
        guint size = ((GPtrArray *)partitions->pdata[partition])->len;
        if (size > max_size) {
            largest = partition;
            max_size = size;
        }
    }
    return largest;
}

// Without a topology, the fleet page groups nodes by these names.
static void name_inferred_groups(const LrStructureReport *target,
                                 const LrFabricStructure *structure)
{
    for (guint i = 0; i < target->node_names->len; i++) {
        LrNode *node = get_node(target, i);
        if (node->switch_name || structure->partitions[i] == LR_NO_PARTITION)
            continue;
        g_autofree char *name = g_strdup_printf("partition%u", structure->partitions[i] + 1);
        node->switch_name = lr_intern_string(name);
    }
}

void lr_structure_report_add_split(const LrStructureReport *target,
                                   const LrFabricStructure *structure, LrNodeVerdict verdict)
{
    g_return_if_fail(structure->partition_count > 1);
    g_autoptr(GPtrArray) partitions = list_partitions(target, structure);
    bool is_by_switch = lr_fabric_structure_follows_topology(structure, target->matrix);
    guint main_partition =
        is_by_switch ? find_main_partition(target, structure, partitions) : LR_NO_PARTITION;
    g_autofree bool *is_involved = g_new(bool, target->node_names->len);
    for (guint node = 0; node < target->node_names->len; node++)
        is_involved[node] = structure->partitions[node] != LR_NO_PARTITION &&
                            structure->partitions[node] != main_partition;

    g_autofree char *sets = format_partitions(partitions);
    g_autofree char *switches = is_by_switch ? format_switches(target, is_involved) : nullptr;
    const LrFindingType *explanation = verdict == LR_NODE_FAILED
                                           ? LR_FINDING(crossing_fails_alone)
                                           : LR_FINDING(insufficient_evidence);
    bool has_rounds = target->matrix->samples[0].round > 0;
    LrFault *fault =
        add_fault(target, is_by_switch ? LR_COMPONENT_SWITCH : LR_COMPONENT_PARTITION,
                  switches ?: sets, verdict, LR_FINDING(fabric_split),
                  LR_VALUES(LR_TEXT("stage", target->stage), LR_TEXT("label", target->label),
                            LR_INTEGER("partition_count", partitions->len),
                            LR_TEXT("partitions", sets), LR_TEXT("switches", switches),
                            LR_TEXT("verdict", lr_node_verdict_to_string(verdict)),
                            LR_NUMBER("measured", structure->across_gbs, "GB/s"),
                            LR_NUMBER("expected", structure->inside_gbs, "GB/s"),
                            LR_TEXT("explanation_code", has_rounds ? explanation->code : nullptr),
                            LR_TEXT("explanation", has_rounds ? explanation->message : nullptr)));
    add_selected_nodes(target, fault, is_involved);
    if (fault && !is_by_switch) {
        fault->groups = g_steal_pointer(&partitions);
        name_inferred_groups(target, structure);
    }
}

void lr_structure_report_add_contention(const LrStructureReport *target,
                                        const LrFabricStructure *structure,
                                        double max_oversubscription)
{
    double ratio = structure->oversubscription;
    g_return_if_fail(ratio > 1);
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    for (guint node = 0; node < target->node_names->len; node++)
        if (structure->is_congested[node])
            g_ptr_array_add(nodes, target->node_names->pdata[node]);
    bool has_topology = target->matrix->switch_indexes != nullptr;
    bool is_everywhere = nodes->len == target->node_names->len;
    g_autofree char *switches =
        has_topology ? format_switches(target, structure->is_congested) : nullptr;
    g_autofree char *hosts = has_topology || is_everywhere ? nullptr : lr_names_format(nodes);
    const LrValue *values = LR_VALUES(
        LR_TEXT("stage", target->stage), LR_TEXT("label", target->label),
        LR_TEXT("switches", switches), LR_TEXT("hosts", hosts), LR_NUMBER("ratio", ratio, nullptr),
        LR_NUMBER("threshold", max_oversubscription > 0 ? max_oversubscription : NAN, nullptr),
        LR_NUMBER("measured", structure->inside_gbs / ratio, "GB/s"),
        LR_NUMBER("expected", structure->inside_gbs, "GB/s"));

    if (max_oversubscription <= 0) {
        lr_findings_add(target->report->findings, LR_FINDING(oversubscription_measured), values);
    } else if (ratio * target->matrix->slow_below <= max_oversubscription) {
        lr_findings_add(target->report->findings, LR_FINDING(oversubscription_within_limit),
                        values);
    } else {
        LrFault *fault = add_fault(target, LR_COMPONENT_SWITCH, switches ?: "uplinks",
                                   LR_NODE_FAILED, LR_FINDING(oversubscription_exceeded), values);
        add_selected_nodes(target, fault, structure->is_congested);
    }
}

void lr_structure_report_add_degraded(const LrStructureReport *target, const LrDegradedNode *node)
{
    const char *name = target->node_names->pdata[node->node];
    const char *unit = node->is_latency ? "us" : "GB/s";
    LrFault *fault = add_fault(
        target, LR_COMPONENT_NODE, name, LR_NODE_UNDECIDED,
        node->is_latency ? LR_FINDING(node_latency_outlier) : LR_FINDING(node_degraded),
        LR_VALUES(LR_TEXT("stage", target->stage), LR_TEXT("label", target->label),
                  LR_TEXT("host", name), LR_NUMBER("measured", node->measured, unit),
                  LR_NUMBER("expected", node->expected, unit),
                  LR_FRACTION("loss", node->is_latency ? NAN : 1 - node->measured / node->expected),
                  LR_INTEGER("test_count", node->sample_count)));
    if (fault)
        lr_fault_add_node(fault, get_node(target, node->node));
}
