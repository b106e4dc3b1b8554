#include "model/inventory/counter.h"

static const LrCounterType counter_types[] = {
    // InfiniBand port counters, which stop at their maximum.
    {"link_downed", LR_COUNTER_LINK_FLAP, 8, true},
    {"link_error_recovery", LR_COUNTER_PHYSICAL, 8, true},
    {"symbol_error", LR_COUNTER_PHYSICAL, 16, true},
    {"port_rcv_errors", LR_COUNTER_PHYSICAL, 16, true},
    {"local_link_integrity_errors", LR_COUNTER_PHYSICAL, 4, true},
    {"excessive_buffer_overrun_errors", LR_COUNTER_PHYSICAL, 4, true},
    {"port_rcv_remote_physical_errors", LR_COUNTER_RETRANSMISSION, 16, true},
    {"port_xmit_discards", LR_COUNTER_CONGESTION, 16, true},
    {"port_xmit_wait", LR_COUNTER_CONGESTION, 32, true},
    // mlx5.
    {"packet_seq_err", LR_COUNTER_RETRANSMISSION, 32, false},
    {"out_of_sequence", LR_COUNTER_RETRANSMISSION, 32, false},
    {"implied_nak_seq_err", LR_COUNTER_RETRANSMISSION, 32, false},
    {"roce_adp_retrans", LR_COUNTER_RETRANSMISSION, 32, false},
    {"local_ack_timeout_err", LR_COUNTER_RETRANSMISSION, 32, false},
    {"req_transport_retries_exceeded", LR_COUNTER_RETRANSMISSION, 32, false},
    {"out_of_buffer", LR_COUNTER_CONGESTION, 32, false},
    {"rnr_nak_retry_err", LR_COUNTER_CONGESTION, 32, false},
    {"np_cnp_sent", LR_COUNTER_CONGESTION, 64, false},
    {"rp_cnp_handled", LR_COUNTER_CONGESTION, 64, false},
    {"np_ecn_marked_roce_packets", LR_COUNTER_CONGESTION, 64, false},
    {"rx_discards_phy", LR_COUNTER_CONGESTION, 64, false},
    {"rx_pause_ctrl_phy", LR_COUNTER_CONGESTION, 64, false},
    {"rx_prio0_pause", LR_COUNTER_CONGESTION, 64, false},
    {"rx_prio1_pause", LR_COUNTER_CONGESTION, 64, false},
    {"rx_prio2_pause", LR_COUNTER_CONGESTION, 64, false},
    {"rx_prio3_pause", LR_COUNTER_CONGESTION, 64, false},
    {"rx_prio4_pause", LR_COUNTER_CONGESTION, 64, false},
    {"rx_prio5_pause", LR_COUNTER_CONGESTION, 64, false},
    {"rx_prio6_pause", LR_COUNTER_CONGESTION, 64, false},
    {"rx_prio7_pause", LR_COUNTER_CONGESTION, 64, false},
    {"rx_crc_errors_phy", LR_COUNTER_PHYSICAL, 64, false},
    {"rx_pcs_symbol_err_phy", LR_COUNTER_PHYSICAL, 64, false},
    {"link_down_events_phy", LR_COUNTER_LINK_FLAP, 32, false},
    {"rx_pci_signal_integrity", LR_COUNTER_CORRECTED, 32, false},
    // bnxt_re and bnxt_en.
    {"seq_err_naks_rcvd", LR_COUNTER_RETRANSMISSION, 64, false},
    {"oos_drop_count", LR_COUNTER_RETRANSMISSION, 64, false},
    {"rx_roce_discards", LR_COUNTER_RETRANSMISSION, 64, false},
    {"to_retransmits", LR_COUNTER_RETRANSMISSION, 64, false},
    {"max_retry_exceeded", LR_COUNTER_RETRANSMISSION, 64, false},
    {"unrecoverable_err", LR_COUNTER_RETRANSMISSION, 64, false},
    {"tx_cnp_pkts", LR_COUNTER_CONGESTION, 64, false},
    {"rx_cnp_pkts", LR_COUNTER_CONGESTION, 64, false},
    {"rx_ecn_marked_pkts", LR_COUNTER_CONGESTION, 64, false},
    {"rx_out_of_buffer", LR_COUNTER_CONGESTION, 64, false},
    {"rnr_naks_rcvd", LR_COUNTER_CONGESTION, 64, false},
    {"rx_stat_discard", LR_COUNTER_CONGESTION, 64, false},
    {"rx_fcs_err_frames", LR_COUNTER_PHYSICAL, 64, false},
    {"rx_fec_uncorrectable_blocks", LR_COUNTER_PHYSICAL, 64, false},
    {"link_down_events", LR_COUNTER_LINK_FLAP, 64, false},
    // ionic, with its firmware's spelling.
    {"req_rx_pkt_seq_err", LR_COUNTER_RETRANSMISSION, 64, false},
    {"resp_rx_outouf_seq", LR_COUNTER_RETRANSMISSION, 64, false},
    {"req_tx_retry_excd_err", LR_COUNTER_RETRANSMISSION, 64, false},
    {"rx_rdma_cnp_pkts", LR_COUNTER_CONGESTION, 64, false},
    {"rx_rdma_ecn_pkts", LR_COUNTER_CONGESTION, 64, false},
    {"resp_rx_outof_buf", LR_COUNTER_CONGESTION, 64, false},
    {"frames_rx_dropped", LR_COUNTER_CONGESTION, 64, false},
    {"frames_rx_pripause", LR_COUNTER_CONGESTION, 64, false},
    {"frames_rx_bad_fcs", LR_COUNTER_PHYSICAL, 64, false},
    // EFA.
    {"rx_drops", LR_COUNTER_RETRANSMISSION, 64, false},
    {"retrans_pkts", LR_COUNTER_RETRANSMISSION, 64, false},
    {"retrans_timeout_events", LR_COUNTER_RETRANSMISSION, 64, false},
    {"unresponsive_remote_events", LR_COUNTER_RETRANSMISSION, 64, false},
    {"impaired_remote_conn_events", LR_COUNTER_RETRANSMISSION, 64, false},
    // Any netdev.
    {"carrier_changes", LR_COUNTER_LINK_FLAP, 32, false},
    {"rx_crc_errors", LR_COUNTER_PHYSICAL, 64, false},
    {"rx_dropped", LR_COUNTER_CONGESTION, 64, false},
    {"tx_dropped", LR_COUNTER_CONGESTION, 64, false},
    // PCIe.
    {"aer_dev_correctable", LR_COUNTER_CORRECTED, 64, false},
    {"aer_dev_nonfatal", LR_COUNTER_UNCORRECTABLE, 64, false},
    {"aer_dev_fatal", LR_COUNTER_UNCORRECTABLE, 64, false},
    {"pcie_replay_count", LR_COUNTER_CORRECTED, 32, false},
    // GPUs. The names are ours, and each is a sum over memories or links.
    {"ecc_corrected", LR_COUNTER_CORRECTED, 64, false},
    {"ecc_uncorrectable", LR_COUNTER_UNCORRECTABLE, 64, false},
    {"xgmi_corrected", LR_COUNTER_CORRECTED, 64, false},
    {"xgmi_uncorrectable", LR_COUNTER_UNCORRECTABLE, 64, false},
    {"nvlink_replays", LR_COUNTER_CORRECTED, 64, false},
    {"nvlink_errors", LR_COUNTER_PHYSICAL, 64, false},
    {"nvlink_recoveries", LR_COUNTER_PHYSICAL, 64, false},
    {"nvlink_failed_recoveries", LR_COUNTER_UNCORRECTABLE, 64, false},
};

const LrCounterType *lr_counter_type_find(const char *name)
{
    static GHashTable *by_name;
    if (g_once_init_enter(&by_name)) {
        GHashTable *table = g_hash_table_new(g_str_hash, g_str_equal);
        for (guint i = 0; i < G_N_ELEMENTS(counter_types); i++)
            g_hash_table_insert(table, (gpointer)counter_types[i].name,
                                (gpointer)&counter_types[i]);
        g_once_init_leave(&by_name, table);
    }
    return g_hash_table_lookup(by_name, name);
}

const char *lr_counter_class_get_name(LrCounterClass class)
{
    static const char *const names[] = {
        [LR_COUNTER_CONGESTION] = "congestion", [LR_COUNTER_RETRANSMISSION] = "retransmission",
        [LR_COUNTER_CORRECTED] = "corrected",   [LR_COUNTER_PHYSICAL] = "physical",
        [LR_COUNTER_LINK_FLAP] = "link_flap",   [LR_COUNTER_UNCORRECTABLE] = "uncorrectable",
    };
    return names[class];
}

static guint64 get_max_value(const LrCounterType *type)
{
    return G_MAXUINT64 >> (64 - type->bit_count);
}

bool lr_counter_is_saturated(const LrCounterType *type, guint64 value)
{
    // Devices with extended counters pass the maximum, so only equality means saturation.
    return type->saturates && value == get_max_value(type);
}

// A wrap and a reset both lower the value. Only a wrap goes from the top quarter to the bottom one.
static bool has_wrapped(const LrCounterType *type, guint64 before, guint64 after)
{
    guint64 max = get_max_value(type);
    return !type->saturates && before <= max && before > max - max / 4 && after < max / 4;
}

LrCounterDelta lr_counter_compute_delta(const LrCounterType *type, guint64 before, guint64 after)
{
    LrCounterDelta delta = {.type = type, .before = before, .after = after};
    if (after >= before) {
        delta.increase = after - before;
        if (lr_counter_is_saturated(type, after))
            delta.precision = after == before ? LR_DELTA_UNKNOWN : LR_DELTA_LOWER_BOUND;
    } else if (has_wrapped(type, before, after)) {
        delta.increase = (after - before) & get_max_value(type);
    } else {
        delta.increase = after;
        delta.precision = LR_DELTA_LOWER_BOUND;
    }
    return delta;
}
