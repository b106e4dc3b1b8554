// The output of one job of `linerate-probe pairs`. Nodes are indexed as in that job.
#pragma once

#include <glib.h>

constexpr guint LR_MAX_RAILS = 64;
constexpr guint LR_MAX_PROBE_NODES = 1 << 20;

typedef struct {
    guint32 nodes[2];
    float sent_gbs[2]; // from nodes[i] to the other
    float latency_us;
    guint16 round; // from 0 in each job
    guint8 rail;
    bool has_mismatch;
} LrPairMeasurement;

typedef enum {
    LR_RANK_STARTED,
    LR_RANK_NIC_DOWN,        // or absent
    LR_RANK_NIC_CONFIRMED,   // the NIC's counter rose by the bytes that the rank received
    LR_RANK_NIC_UNCONFIRMED, // it did not
    LR_RANK_STALLED,         // its round timed out
} LrRankEventKind;

typedef struct {
    LrRankEventKind kind;
    guint node, rail;
    const char *host;                  // interned; with LR_RANK_STARTED
    guint round, peer_node, peer_rail; // with LR_RANK_STALLED: the rank that it waited for
} LrRankEvent;

typedef struct {
    GArray *measurements;  // LrPairMeasurement, in the order of the log
    GArray *events;        // LrRankEvent
    bool follows_schedule; // else its pairs were listed, or the job did not start
    guint first_round;     // of the schedule
    bool is_complete;
    char *launcher_error; // the launcher's first line that can name a lost host; or null
} LrPairLog;

LrPairLog *lr_pair_log_new();
void lr_pair_log_free(LrPairLog *log);
