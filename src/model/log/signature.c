#include "model/log/signature.h"

void lr_signature_match_free(LrSignatureMatch *match)
{
    g_free(match->host);
    g_free(match->peer);
    g_free(match->device);
    g_free(match->detail);
    g_free(match);
}

const char *lr_fault_location_to_string(LrFaultLocation location)
{
    static const char *const names[] = {nullptr, "node", "peer", "fabric", "setup"};
    return names[location];
}

const char *lr_completion_status_to_string(int status)
{
    // enum ibv_wc_status of rdma-core.
    static const char *const names[] = {
        [1] = "local length error, IBV_WC_LOC_LEN_ERR",
        [2] = "local queue pair operation error, IBV_WC_LOC_QP_OP_ERR",
        [3] = "local EE context operation error, IBV_WC_LOC_EEC_OP_ERR",
        [4] = "local protection error, IBV_WC_LOC_PROT_ERR",
        [5] = "work request flushed, IBV_WC_WR_FLUSH_ERR",
        [6] = "memory window bind error, IBV_WC_MW_BIND_ERR",
        [7] = "bad response, IBV_WC_BAD_RESP_ERR",
        [8] = "local access error, IBV_WC_LOC_ACCESS_ERR",
        [9] = "remote invalid request, IBV_WC_REM_INV_REQ_ERR",
        [10] = "remote access error, IBV_WC_REM_ACCESS_ERR",
        [11] = "remote operation error, IBV_WC_REM_OP_ERR",
        [12] = "retry count exceeded, IBV_WC_RETRY_EXC_ERR",
        [13] = "receiver not ready, IBV_WC_RNR_RETRY_EXC_ERR",
        [14] = "local RDD violation, IBV_WC_LOC_RDD_VIOL_ERR",
        [15] = "remote invalid RD request, IBV_WC_REM_INV_RD_REQ_ERR",
        [16] = "remote abort, IBV_WC_REM_ABORT_ERR",
        [17] = "invalid EE context number, IBV_WC_INV_EECN_ERR",
        [18] = "invalid EE context state, IBV_WC_INV_EEC_STATE_ERR",
        [19] = "fatal error, IBV_WC_FATAL_ERR",
        [20] = "response timeout, IBV_WC_RESP_TIMEOUT_ERR",
        [21] = "general error, IBV_WC_GENERAL_ERR",
    };
    return status >= 0 && status < (int)G_N_ELEMENTS(names) ? names[status] : nullptr;
}
