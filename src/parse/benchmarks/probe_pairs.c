// `linerate-probe pairs`. Its records go to LrTable.pair_log, and the table has their medians.
#include "model/benchmark.h"
#include "parse/benchmark_parser.h"
#include "util/statistics.h"

#include <math.h>

// The size under which the bandwidth is reported: the probe's window of 16 messages of 1 MiB.
constexpr guint64 WINDOW_BYTES = 16 << 20;
// The medians are taken over an even sample of at most this many pairs.
constexpr guint MAX_MEDIAN_SAMPLES = 16384;
// All pairs of 2,896 nodes with eight rails, or more than fit in the default limit of a test's log.
constexpr gsize MAX_PAIR_RECORDS = 1 << 25;
constexpr gsize MAX_RANK_RECORDS = 1 << 22;
constexpr int MAX_DIGITS = 18;

// Each record is "@NAME NODE RAIL ...;". These are the field indexes of "@pair";
// docs/fabric.md lists the fields of each record.
enum {
    NODE,
    RAIL,
    ROUND,
    PEER,
    SENT,
    RECEIVED,
    LATENCY,
    SENT_ERRORS,
    RECEIVED_ERRORS,
    PAIR_FIELD_COUNT
};

// Parses `count` integers. Returns the text after them, or null.
static const char *parse_integers(const char *text, guint64 *values, guint count)
{
    for (guint i = 0; i < count; i++) {
        const char *start = text;
        for (values[i] = 0; g_ascii_isdigit(*text) && text - start < MAX_DIGITS; text++)
            values[i] = values[i] * 10 + (*text - '0');
        if (text == start || (*text != ' ' && *text != ';'))
            return nullptr;
        if (*text == ' ')
            text++;
    }
    return text;
}

static bool is_valid_rank(guint64 node, guint64 rail)
{
    return node < LR_MAX_PROBE_NODES && rail < LR_MAX_RAILS;
}

static bool is_terminator(const char *text)
{
    text = text ? lr_skip_prefix(text, ";") : nullptr;
    return text && !*text;
}

// A line truncated by another rank's output lacks the terminator.
static bool parse_record(const char *text, guint64 *values, guint count)
{
    text = parse_integers(text, values, count);
    return is_terminator(text) && is_valid_rank(values[NODE], values[RAIL]);
}

static bool parse_pair(LrInvocationState *invocation, const char *text, const LrLine *line)
{
    guint64 values[PAIR_FIELD_COUNT];
    if (!parse_record(text, values, PAIR_FIELD_COUNT) || !is_valid_rank(values[PEER], 0) ||
        values[PEER] == values[NODE] || values[ROUND] > G_MAXUINT16)
        return false;
    const LrPairMeasurement measurement = {
        .nodes = {values[NODE], values[PEER]},
        .sent_gbs = {(float)values[SENT] / 1e6F, (float)values[RECEIVED] / 1e6F},
        .latency_us = (float)values[LATENCY] / 1e3F,
        .round = values[ROUND],
        .rail = values[RAIL],
        .has_mismatch = values[SENT_ERRORS] || values[RECEIVED_ERRORS],
    };
    LrTable *table = invocation->table;
    g_array_append_val(table->pair_log->measurements, measurement);
    lr_invocation_check_limit(invocation, table->pair_log->measurements->len, MAX_PAIR_RECORDS,
                              "pair records");
    table->row_count++;
    if (measurement.has_mismatch)
        lr_table_escalate_status(table, LR_STATUS_DATA_MISMATCH, line->number, line->full_text,
                                 LR_FINDING(data_check_failed),
                                 LR_VALUES(LR_TEXT("line_text", line->full_text)));
    return true;
}

static bool parse_event(const char *text, LrRankEvent *event)
{
    guint64 values[5] = {};
    const char *fields;
    if ((fields = lr_skip_prefix(text, "@rank ")) && (fields = parse_integers(fields, values, 2)) &&
        is_valid_rank(values[NODE], values[RAIL]) && is_terminator(strchr(fields, ';'))) {
        LrCell host = lr_cell_parse_first(fields);
        *event = (LrRankEvent){LR_RANK_STARTED, .host = lr_cell_intern(&host, false)};
    } else if ((fields = lr_skip_prefix(text, "@down ")) && parse_record(fields, values, 2)) {
        *event = (LrRankEvent){.kind = LR_RANK_NIC_DOWN};
    } else if ((fields = lr_skip_prefix(text, "@nic ")) && parse_record(fields, values, 4)) {
        guint64 received_bytes = values[2], counter_increase = values[3];
        bool is_confirmed = received_bytes > 0 && counter_increase >= received_bytes;
        *event =
            (LrRankEvent){.kind = is_confirmed ? LR_RANK_NIC_CONFIRMED : LR_RANK_NIC_UNCONFIRMED};
    } else if ((fields = lr_skip_prefix(text, "@stall ")) && parse_record(fields, values, 5) &&
               is_valid_rank(values[PEER], values[4]) && values[ROUND] <= G_MAXUINT16) {
        *event = (LrRankEvent){LR_RANK_STALLED, .round = values[ROUND], .peer_node = values[PEER],
                               .peer_rail = values[4]};
    } else {
        return false;
    }
    event->node = values[NODE];
    event->rail = values[RAIL];
    return true;
}

static bool parse_job_record(LrInvocationState *invocation, const char *text)
{
    LrPairLog *log = invocation->table->pair_log;
    const char *fields = lr_skip_prefix(text, "@schedule ");
    guint64 first_round;
    if (fields && is_terminator(parse_integers(fields, &first_round, 1)) &&
        first_round <= G_MAXUINT16) {
        log->follows_schedule = true;
        log->first_round = first_round;
        return true;
    }
    if (!is_terminator(lr_skip_prefix(text, "@end")))
        return false;
    invocation->finished = log->is_complete = true;
    return true;
}

// The markers are from the error messages of Open MPI, ssh and srun.
static bool may_name_lost_host(const char *text)
{
    for (const char *const *marker = LR_STRV("Remote daemon:", "exited on signal",
                                             "srun: error: ", "closed by remote host");
         *marker; marker++)
        if (strstr(text, *marker))
            return true;
    return false;
}

static bool starts_invocation(const LrInvocationState *current, const LrLine *line)
{
    LrRankEvent event;
    return !current && lr_skip_prefix(line->text, "@rank ") && parse_event(line->text, &event);
}

static bool parse_line(LrInvocationState *invocation, const LrLine *line)
{
    LrPairLog *log = invocation->table->pair_log;
    if (!log)
        log = invocation->table->pair_log = lr_pair_log_new();
    invocation->needs_trailer = true;
    const char *fields = lr_skip_prefix(line->text, "@pair ");
    if (fields)
        return parse_pair(invocation, fields, line);
    LrRankEvent event;
    if (parse_event(line->text, &event)) {
        g_array_append_val(log->events, event);
        lr_invocation_check_limit(invocation, log->events->len, MAX_RANK_RECORDS, "rank records");
        return true;
    }
    if (!log->launcher_error && may_name_lost_host(line->text))
        log->launcher_error = lr_format_excerpt(line->text);
    return parse_job_record(invocation, line->text);
}

static void update_dims(LrInvocationState *invocation)
{
    LrTable *table = invocation->table;
    lr_table_set_dim(table, LR_DIM_OPERATION, "sendrecv");
    lr_table_set_dim(table, LR_DIM_SOURCE_MEMORY, "dram");
    lr_table_set_dim(table, LR_DIM_TARGET_MEMORY, "dram");
    lr_table_set_integer(table, LR_DIM_RANKS, 2);
    lr_table_set_integer(table, LR_DIM_NODES, 2);
}

static void add_medians(LrInvocationState *invocation)
{
    LrTable *table = invocation->table;
    const GArray *measurements = table->pair_log->measurements;
    if (measurements->len == 0)
        return;
    guint count = MIN(measurements->len, MAX_MEDIAN_SAMPLES);
    g_autofree double *bandwidths = g_new(double, count), *latencies = g_new(double, count);
    for (guint i = 0; i < count; i++) {
        const LrPairMeasurement *measurement =
            &g_array_index(measurements, LrPairMeasurement, (guint64)i * measurements->len / count);
        bandwidths[i] = MIN(measurement->sent_gbs[0], measurement->sent_gbs[1]);
        latencies[i] = measurement->latency_us;
    }
    // Rounded to the printed units, ns and kB/s, which a float does not represent exactly.
    LrDims dims = table->dims;
    lr_series_add(lr_table_get_or_add_series(table, LR_METRIC_LATENCY, &dims), 1,
                  round(lr_compute_median(latencies, count) * 1e3) / 1e3);
    dims.value[LR_DIM_BANDWIDTH_BASIS] = lr_intern_string(invocation->parser->bandwidth_basis);
    lr_series_add(lr_table_get_or_add_series(table, LR_METRIC_BANDWIDTH, &dims), WINDOW_BYTES,
                  round(lr_compute_median(bandwidths, count) * 1e6) / 1e6);
}

const LrBenchmarkParser lr_parser_probe_pairs = {
    .tool = LR_TOOL_PROBE,
    .bandwidth_basis = "bus",
    .keywords = LR_STRV("@rank "),
    .starts_invocation = starts_invocation,
    .parse_line = parse_line,
    .update_dims = update_dims,
    .close = add_medians,
};
