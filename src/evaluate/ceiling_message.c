#include "evaluate/ceiling_message.h"

#include <math.h>

static const char *const term_templates[] = {
    [LR_TERM_HOST_MEMORY] = "host memory carries {result}, as configured",
    [LR_TERM_GPU_LINK] = "a GPU's {link} carries {result}",
    [LR_TERM_MESH_LINKS] = "{count:peer} x {input} of {link} = {result}",
    [LR_TERM_FOUR_GPU_BOARD] = ("{count:peer} x {input} on a four-GPU board = {result} (set "
                                "gpus_per_node=8 for a board with NVSwitches)"),
    [LR_TERM_SOCKET_LINK] = ("PCIe cards on different sockets share {input}, which gives {result} "
                             "(set gpu_gbs for a faster path)"),
    [LR_TERM_NVLS] = "; NVLS is published at {result}",
    [LR_TERM_NICS] = "{count:NIC}[ of {installed_count}] x {input_gbps} = {result} a node",
    [LR_TERM_DOMAIN_NICS] = ", x {numerator} nodes = {result} a domain",
    [LR_TERM_COMMUNICATORS] = ", over {denominator} communicators = {result} each",
    [LR_TERM_TWO_NODE_TREE] =
        "; a two-node tree sends the buffer once: x {numerator}/{denominator} = {result}",
    [LR_TERM_SHARP] = "; SHARP sends the buffer once: x {numerator}/{denominator} = {result}",
    [LR_TERM_LOCAL_LINKS] =
        ", but the links between GPUs allow {input} x {numerator}/{denominator} = {result}",
    [LR_TERM_ONE_RANK] = ", of which one rank drives {result}",
    [LR_TERM_OFF_NODE_BYTES] = ("; only bytes that cross the network count: {input} a rank x "
                                "{numerator}/{denominator} = {result}"),
    [LR_TERM_HYPERCUBE] =
        "; a rank moves {numerator} blocks in the time of {denominator} at {input} = {result}",
    [LR_TERM_POINT_TO_POINT] = "one NIC x {input_gbps} = {result}",
    [LR_TERM_BOTH_DIRECTIONS] = ", x 2 directions = {result}",
};

// All that the text of a term depends on. It has no padding, so that its bytes are a key.
typedef struct {
    const char *template, *link_name;
    double input_gbs, numerator, denominator, result_gbs, installed_count;
} TermValues;

static char *format_term(const TermValues *term)
{
    return lr_format_message(
        term->template, LR_VALUES(LR_NUMBER("result", term->result_gbs, "GB/s"),
                                  LR_NUMBER("input", term->input_gbs, "GB/s"),
                                  LR_NUMBER("input_gbps", term->input_gbs * 8, "Gb/s"),
                                  LR_INTEGER("count", term->numerator),
                                  LR_NUMBER("numerator", term->numerator, nullptr),
                                  LR_NUMBER("denominator", term->denominator, nullptr),
                                  LR_TEXT("link", term->link_name),
                                  LR_NUMBER("installed_count", term->installed_count, nullptr)));
}

// The texts are cached, because most series of a report have the same terms.
static void append_term(GString *text, const LrCeilingTerm *term, const LrHardware *hardware)
{
    static GHashTable *texts; // interned TermValues -> text
    texts = texts ?: g_hash_table_new(nullptr, nullptr);
    const TermValues values = {term_templates[term->kind],
                               hardware->gpu ? hardware->gpu->link_name : "link",
                               term->input_gbs,
                               term->numerator,
                               term->denominator,
                               term->result_gbs,
                               term->numerator < hardware->nic_count ? hardware->nic_count : NAN};
    gpointer key = (gpointer)lr_intern_bytes(&values, sizeof values);
    if (!g_hash_table_contains(texts, key))
        g_hash_table_insert(texts, key, format_term(&values));
    g_string_append(text, g_hash_table_lookup(texts, key));
}

static void append_layout(GString *text, const LrCeiling *ceiling, const LrLayout *layout)
{
    const char *location = layout->node_count > 1 ? "NVLink domain" : "node";
    if (!layout->benchmark->is_collective) {
        g_string_append(text, layout->node_count < 1 ? "Point to point, assumed to be "
                                                     : "Point to point ");
        if (ceiling->uses_network)
            g_string_append(text, "over the network");
        else
            g_string_append_printf(text, "within one %s",
                                   layout->domain_count ? "NVLink domain" : location);
    } else if (ceiling->uses_network) {
        g_string_append_printf(text, "%ld ranks on %ld nodes", lrint(layout->rank_count),
                               lrint(layout->node_count));
        if (layout->domain_count)
            g_string_append_printf(text, " in %u NVLink domains", layout->domain_count);
        if (layout->are_nics_from_log)
            g_string_append(text, " (NICs from the log)");
    } else {
        bool has_model = layout->is_on_gpu && layout->hardware.gpu;
        g_autofree char *model =
            has_model ? g_ascii_strup(layout->hardware.gpu->name, -1) : nullptr;
        g_string_append_printf(text, "%.0f %s%s in one %s%s", layout->rank_count, model ? "x " : "",
                               model ?: "ranks", location,
                               model && layout->is_gpu_from_log ? " (model from the log)" : "");
    }
    g_string_append(text, ": ");
}

const char *lr_ceiling_format(const LrCeiling *ceiling, const LrLayout *layout)
{
    g_return_val_if_fail(ceiling->gap == LR_GAP_NONE, nullptr);
    g_autoptr(GString) text = g_string_sized_new(256);
    append_layout(text, ceiling, layout);
    for (guint i = 0; i < ceiling->term_count; i++)
        append_term(text, &ceiling->terms[i], &layout->hardware);
    if (!layout->collective->name && ceiling->uses_network)
        g_string_append(text,
                        "; the operation is unknown, so this is alltoall's ceiling, the lowest");
    if (ceiling->efficiency < 1)
        g_string_append_printf(text, "; %s may reach only %.0f%% of that",
                               layout->is_on_gpu ? "a tree" : "MPI's own algorithms",
                               ceiling->efficiency * 100);
    if (layout->is_node_count_assumed)
        g_string_append(text, "; the log lists no nodes, so the ranks are assumed to fill them");
    if (layout->hardware.latency_us > 0)
        g_string_append_printf(text, "; a message takes %s us plus its bytes at that rate",
                               lr_format_number(layout->hardware.latency_us).text);
    return lr_intern_string(g_string_append_c(text, '.')->str);
}

const LrCeilingGapText *lr_ceiling_gap_get_text(LrCeilingGap gap)
{
    static const LrCeilingGapText texts[] = {
        [LR_GAP_GPU_RATE] = {"a run within one node", "gpu or gpu_gbs"},
        [LR_GAP_NIC_RATE] = {"a run between nodes", "nics and nic_gbps"},
        [LR_GAP_NIC_COUNT] = {"a run between nodes of several GPUs", "nics"},
        [LR_GAP_POINT_TO_POINT_RATE] = {"a point-to-point run", "nic_gbps"},
        [LR_GAP_NODE_COUNT] = {"a log that lists no nodes", "gpu or gpus_per_node"},
        [LR_GAP_RANK_COUNT] = {"a log that lists no ranks", "sol"},
        [LR_GAP_HOST_MEMORY] = {"a run in one node's host memory", "host_gbs"},
        [LR_GAP_STORAGE_BACKEND] = {"a backend that is not known to use the network", "sol"},
    };
    g_return_val_if_fail(gap != LR_GAP_NONE, nullptr);
    return &texts[gap];
}

const char *lr_excess_cause_to_string(LrExcessCause cause)
{
    static const char *const texts[] = {
        [LR_EXCESS_LINE_RATE] = "the links at their line rate",
        [LR_EXCESS_MORE_LINKS] = "a faster path between the GPUs than the model's name guarantees",
        [LR_EXCESS_NVLS] = "NVLS",
        [LR_EXCESS_TWO_NODE_TREE] =
            "a two-node tree or NVLS, which can hide a slow NIC (NCCL_ALGO=Ring does not)",
        [LR_EXCESS_SHARP] = "SHARP or NVLS",
        [LR_EXCESS_MORE_NICS] = "the traffic spread over several NICs",
    };
    return texts[cause];
}
