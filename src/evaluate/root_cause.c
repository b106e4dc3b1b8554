#include "evaluate/root_cause.h"

#include "evaluate/signature_evidence.h"
#include "model/benchmark.h"
#include "model/findings/cause.h"
#include "model/log/nccl_info.h"
#include "util/hostlist.h"

static bool is_slowness(LrFindingCategory category)
{
    return category == LR_CATEGORY_PERFORMANCE || category == LR_CATEGORY_BASELINE ||
           category == LR_CATEGORY_OUTLIER;
}

static bool has_failure(const LrTest *test, bool of_slowness)
{
    LR_FOREACH (const LrFinding, finding, test->findings)
        if (finding->severity == LR_SEVERITY_FAILURE &&
            is_slowness(finding->category) == of_slowness)
            return true;
    return false;
}

// Every cause reads alike: the clause, where the log shows it, and what to do.
static char *compose_message(const LrFindingType *type)
{
    return g_strconcat(
        type->severity == LR_SEVERITY_FAILURE ? "Probable cause: " : "The log shows that ",
        type->cause, "[; the run set {settings}][ (line {line})]. Next step: ", type->action,
        ".[ NCCL's hint: {hint}]", nullptr);
}

static LrFinding *build_signature_finding(const LrTest *test, const LrSignatureMatch *match,
                                          LrSeverity severity, LrFindingCategory category)
{
    const LrLogSignature *signature = match->signature;
    LrFindingType type = {signature->code, severity,         category,
                          nullptr,         signature->cause, signature->action};
    g_autofree char *message = compose_message(&type);
    type.message = message;
    return lr_signature_build_finding(test, match, &type);
}

// The earliest match of the role with the highest priority, up to `last_role`; or null.
static const LrSignatureMatch *find_root_cause(const LrTest *test, LrSignatureRole last_role)
{
    const LrSignatureMatch *best = nullptr;
    LR_FOREACH (const LrSignatureMatch, match, test->signature_matches) {
        LrSignatureRole role = match->signature->role;
        if (role <= last_role && (!best || role < best->signature->role) &&
            lr_signature_match_applies(test, match))
            best = match;
    }
    return best;
}

static void add_error_cause(LrTest *test)
{
    bool has_crashed = has_failure(test, false);
    // Any other program's output may quote these lines, as a unit test of error handling does.
    if (!has_crashed && !test->tables->len)
        return;
    const LrSignatureMatch *match =
        find_root_cause(test, has_crashed ? LR_SIGNATURE_CONSEQUENCE : LR_SIGNATURE_DEFECT);
    if (!match)
        return;
    const LrLogSignature *signature = match->signature;
    bool is_setup =
        signature->role == LR_SIGNATURE_ERROR && signature->location == LR_LOCATION_SETUP;
    LrFinding *finding = build_signature_finding(test, match, LR_SEVERITY_FAILURE,
                                                 is_setup ? LR_CATEGORY_SETUP : LR_CATEGORY_LOG);
    bool is_root = signature->role <= LR_SIGNATURE_ERROR;
    g_ptr_array_insert(test->findings, is_root ? 0 : -1, finding);
    if (!lr_test_result_is_failure(test->result) && test->result != LR_RESULT_FLAKY)
        test->result = LR_RESULT_FAILED;
}

// A cause of slowness follows the first failure, which has the measurement.
static void insert_slowness_cause(LrTest *test, LrFinding *finding)
{
    guint index = 0;
    while (index < test->findings->len &&
           ((LrFinding *)test->findings->pdata[index])->severity != LR_SEVERITY_FAILURE)
        index++;
    g_ptr_array_insert(test->findings, (gint)MIN(index + 1, test->findings->len), finding);
}

static void add_slow_paths(LrTest *test, LrSeverity severity)
{
    g_autoptr(GHashTable) reported_codes = g_hash_table_new(g_str_hash, g_str_equal);
    LR_FOREACH (const LrSignatureMatch, match, test->signature_matches) {
        const LrLogSignature *signature = match->signature;
        bool is_slowdown = signature->role == LR_SIGNATURE_SLOWDOWN;
        if ((!is_slowdown && signature->role != LR_SIGNATURE_ADVICE) ||
            g_hash_table_contains(reported_codes, signature->code) ||
            !lr_signature_match_applies(test, match))
            continue;
        g_hash_table_add(reported_codes, (gpointer)signature->code);
        if (is_slowdown)
            insert_slowness_cause(
                test, build_signature_finding(test, match, severity, LR_CATEGORY_PERFORMANCE));
        else
            g_ptr_array_add(test->findings, build_signature_finding(
                                                test, match, LR_SEVERITY_WARNING, LR_CATEGORY_LOG));
    }
}

static void add_host_difference(LrTest *test, const LrFindingType *cause, LrSeverity severity,
                                const LrValue *values)
{
    if (lr_findings_find(test->findings, cause))
        return;
    LrFindingType type = *cause;
    type.severity = severity;
    g_autofree char *message = compose_message(&type);
    type.message = message;
    insert_slowness_cause(test, lr_finding_new(&type, values));
}

static guint count_nics(const LrNcclHost *host)
{
    return host->plugin_nic_count ?: host->hcas->len;
}

static void compare_nic_counts(LrTest *test, const LrNcclHost *host, const LrNcclHost *peer,
                               LrSeverity severity)
{
    if (!count_nics(host) || count_nics(host) >= count_nics(peer))
        return;
    g_autoptr(GString) devices = g_string_new(host->hcas->len ? nullptr : host->network);
    for (guint i = 0; i < host->hcas->len; i++)
        g_string_append_printf(devices, "%s%s", i ? ", " : "",
                               g_array_index(host->hcas, LrNcclHca, i).name);
    add_host_difference(test, LR_FINDING(fewer_nics_in_use), severity,
                        LR_VALUES(LR_TEXT("host", host->name), LR_TEXT("peer", peer->name),
                                  LR_TEXT("device", devices->str),
                                  LR_INTEGER("measured", count_nics(host)),
                                  LR_INTEGER("expected", count_nics(peer))));
}

// Port by port, since a node's storage NIC may well be slower than its others.
static void compare_nic_rates(LrTest *test, const LrNcclHost *host, const LrNcclHost *peer,
                              LrSeverity severity)
{
    for (guint i = 0; i < MIN(host->hcas->len, peer->hcas->len); i++) {
        const LrNcclHca *own = &g_array_index(host->hcas, LrNcclHca, i);
        const LrNcclHca *other = &g_array_index(peer->hcas, LrNcclHca, i);
        if (own->name == other->name && own->rate_gbps > 0 && own->rate_gbps < other->rate_gbps)
            add_host_difference(test, LR_FINDING(nic_rate_below_peers), severity,
                                LR_VALUES(LR_TEXT("host", host->name), LR_TEXT("peer", peer->name),
                                          LR_TEXT("device", own->name),
                                          LR_NUMBER("measured", own->rate_gbps, "Gbit/s"),
                                          LR_NUMBER("expected", other->rate_gbps, "Gbit/s")));
    }
}

static double sum_nic_rates(const LrNcclHost *host)
{
    double total = 0;
    for (guint i = 0; i < host->hcas->len; i++)
        total += g_array_index(host->hcas, LrNcclHca, i).rate_gbps;
    return total;
}

// The host with the most NICs, and among those the fastest.
static const LrNcclHost *find_reference_host(const LrNcclInfo *info)
{
    const LrNcclHost *best = info->hosts->pdata[0];
    LR_FOREACH (const LrNcclHost, host, info->hosts)
        if (count_nics(host) > count_nics(best) ||
            (count_nics(host) == count_nics(best) && sum_nic_rates(host) > sum_nic_rates(best)))
            best = host;
    return best;
}

static void compare_hosts(LrTest *test, const LrNcclInfo *info, LrSeverity severity)
{
    const LrNcclHost *reference = find_reference_host(info);
    LR_FOREACH (const LrNcclHost, host, info->hosts) {
        compare_nic_counts(test, host, reference, severity);
        compare_nic_rates(test, host, reference, severity);
        if (host->version && reference->version && host->version != reference->version)
            add_host_difference(test, LR_FINDING(nccl_versions_differ), LR_SEVERITY_WARNING,
                                LR_VALUES(LR_TEXT("host", host->name),
                                          LR_TEXT("version", host->version),
                                          LR_TEXT("peer", reference->name),
                                          LR_TEXT("peer_version", reference->version)));
    }
}

void lr_add_root_causes(LrTest *test)
{
    LrSeverity severity = has_failure(test, true) ? LR_SEVERITY_FAILURE : LR_SEVERITY_WARNING;
    if (test->signature_matches) {
        add_slow_paths(test, severity);
        add_error_cause(test);
    }
    LR_FOREACH (const LrTable, table, test->tables)
        if (table->nccl && table->nccl->hosts->len > 1)
            compare_hosts(test, table->nccl, severity);
}

static bool has_cause(const LrTest *test)
{
    LR_FOREACH (const LrFinding, finding, test->findings)
        if (finding->cause &&
            (finding->severity == LR_SEVERITY_FAILURE || is_slowness(finding->category)))
            return true;
    return false;
}

void lr_add_next_step(LrTest *test)
{
    if (!lr_test_result_is_failure(test->result) || !test->tables->len || has_cause(test))
        return;
    const LrTable *table = test->tables->pdata[0];
    bool is_nccl = lr_benchmark_from_dims(&table->dims)->has_collective_binaries;
    if (!has_failure(test, true)) {
        if (is_nccl && !table->row_count && table->hosts->len &&
            (table->status == LR_STATUS_TRUNCATED || test->result == LR_RESULT_TIMEOUT))
            lr_test_add_finding(test, LR_FINDING(no_first_row), nullptr);
        else if (is_nccl && !table->nccl && table->status == LR_STATUS_FAILED)
            lr_test_add_finding(test, LR_FINDING(error_needs_debug_log), nullptr);
    } else if (is_nccl && !table->nccl) {
        lr_test_add_finding(test, LR_FINDING(cause_needs_debug_log), nullptr);
    } else {
        g_autofree const char **names = g_new0(const char *, table->hosts->len + 1);
        LR_FOREACH (const char, name, table->hosts)
            names[name_index] = name;
        g_autofree char *hosts = *names ? lr_hostlist_compress(names) : nullptr;
        lr_test_add_finding(test, LR_FINDING(cause_needs_inventory),
                            LR_VALUES(LR_TEXT("hosts", hosts)));
    }
}
