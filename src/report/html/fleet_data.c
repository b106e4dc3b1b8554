// The `Fleet` of web/types.d.ts: nodes, faults and pair matrices.
#include "report/html/pair_matrix.h"
#include "report/html/sections.h"

#include "report/view/test_status.h"
#include "util/json.h"

// Over all matrices. A listed result takes about 60 bytes of the page.
constexpr guint MAX_LISTED_RESULTS = 24000;

typedef struct {
    json_t *failed_tests;
    guint outcome_counts[LR_HTML_OUTCOME_COUNT];
} NodeEvidence;

typedef struct {
    const LrHtmlWriter *page;
    const LrFleet *fleet;
    GHashTable *node_indexes;   // name -> index
    NodeEvidence *evidence;     // by node
    GHashTable *reason_indexes; // text -> index in `reasons`
    json_t *reasons;
} Builder;

static bool find_node_index(const Builder *builder, const char *name, guint *index)
{
    gpointer value = nullptr;
    bool is_found = g_hash_table_lookup_extended(builder->node_indexes, name, nullptr, &value);
    *index = GPOINTER_TO_UINT(value);
    return is_found;
}

static json_t *build_matrix(Builder *builder, const char *kind, const GArray *results,
                            guint matrix_count)
{
    LR_FOREACH_VALUE (LrHtmlPairResult, result, results) {
        builder->evidence[result->a].outcome_counts[result->outcome]++;
        builder->evidence[result->b].outcome_counts[result->outcome]++;
    }
    return lr_html_build_pair_matrix(builder->page, kind, results, builder->fleet->nodes->len,
                                     MAX_LISTED_RESULTS / matrix_count);
}

static json_t *build_fabric_matrix(Builder *builder, const LrFabricMatrix *matrix,
                                   guint matrix_count)
{
    static const LrHtmlOutcome outcomes[] = {
        [LR_MEASUREMENT_PASSED] = LR_HTML_OUTCOME_PASSED,
        [LR_MEASUREMENT_SLOW] = LR_HTML_OUTCOME_SLOW,
        [LR_MEASUREMENT_CONTENDED] = LR_HTML_OUTCOME_CONTENTION,
        [LR_MEASUREMENT_DATA_MISMATCH] = LR_HTML_OUTCOME_DATA_MISMATCH,
        [LR_MEASUREMENT_NO_RESULT] = LR_HTML_OUTCOME_CRASH,
    };
    g_autofree guint *nodes = g_new(guint, matrix->nodes->len);
    LR_FOREACH (char, name, matrix->nodes)
        if (!find_node_index(builder, name, &nodes[name_index]))
            g_assert_not_reached();
    g_autoptr(GArray) results =
        g_array_sized_new(false, false, sizeof(LrHtmlPairResult), matrix->cells->len);
    LR_FOREACH_VALUE (LrFabricCell, cell, matrix->cells) {
        LrHtmlPairResult result = {
            .a = nodes[cell->nodes[0]],
            .b = nodes[cell->nodes[1]],
            .test_index = lr_html_get_test_index(builder->page, matrix->tests->pdata[cell->launch]),
            .outcome = outcomes[cell->outcome],
            .bandwidth_gbs = lr_fabric_cell_get_bandwidth(cell),
        };
        g_array_append_val(results, result);
    }
    g_autofree char *kind = g_strjoin(", ", matrix->stage, matrix->rail, nullptr);
    return build_matrix(builder, kind, results, matrix_count);
}

static json_t *build_matrices(Builder *builder)
{
    static const LrHtmlOutcome outcomes[] = {
        [LR_PAIR_RESULT_PASSED] = LR_HTML_OUTCOME_PASSED,
        [LR_PAIR_RESULT_SLOW] = LR_HTML_OUTCOME_SLOW,
        [LR_PAIR_RESULT_DATA_MISMATCH] = LR_HTML_OUTCOME_DATA_MISMATCH,
        [LR_PAIR_RESULT_CRASHED] = LR_HTML_OUTCOME_CRASH,
    };
    g_autoptr(GPtrArray) kinds = g_ptr_array_new();
    g_autoptr(GHashTable) by_kind =
        g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, (GDestroyNotify)g_array_unref);
    LR_FOREACH_VALUE (LrPairResult, pair, builder->fleet->pair_results) {
        LrHtmlPairResult result = {
            .test_index = lr_html_get_test_index(builder->page, pair->test),
            .outcome = outcomes[pair->outcome],
            .bandwidth_gbs = pair->bandwidth,
        };
        if (!find_node_index(builder, pair->a, &result.a) ||
            !find_node_index(builder, pair->b, &result.b))
            continue;
        GArray *results = g_hash_table_lookup(by_kind, pair->kind);
        if (!results) {
            results = g_array_new(false, false, sizeof result);
            g_hash_table_insert(by_kind, (gpointer)pair->kind, results);
            g_ptr_array_add(kinds, (gpointer)pair->kind);
        }
        g_array_append_val(results, result);
    }
    json_t *matrices = json_array();
    guint matrix_count = builder->fleet->fabric_matrices->len + kinds->len;
    LR_FOREACH (LrFabricMatrix, matrix, builder->fleet->fabric_matrices)
        if (matrix->cells->len)
            json_array_append_new(matrices, build_fabric_matrix(builder, matrix, matrix_count));
    LR_FOREACH (char, kind, kinds)
        json_array_append_new(
            matrices,
            build_matrix(builder, kind, g_hash_table_lookup(by_kind, kind), matrix_count));
    return matrices;
}

// For a test that failed or is evidence for a fault.
static LrHtmlOutcome classify_test(const LrTest *test)
{
    if (lr_test_has_failure_of(test, LR_CATEGORY_DATA_MISMATCH))
        return LR_HTML_OUTCOME_DATA_MISMATCH;
    return lr_test_has_crashed(test) ? LR_HTML_OUTCOME_CRASH : LR_HTML_OUTCOME_SLOW;
}

static void add_failed_test(Builder *builder, const LrTest *test, guint test_index)
{
    g_autoptr(GPtrArray) hosts = lr_tests_list_hosts(&test, 1);
    g_autofree char *kind = g_strdup_printf("%s, %s", test->stage.stage, test->name);
    LrHtmlOutcome outcome = classify_test(test);
    g_autoptr(json_t) entry = json_pack(
        "{s:o, s:i, s:i, s:o, s:i}", "kind", lr_html_build_json_text(builder->page, kind),
        "nodeCount", hosts->len, "outcome", outcome, "bandwidth",
        lr_json_from_number(lr_test_compute_best(test, LR_METRIC_BANDWIDTH)), "test", test_index);
    LR_FOREACH (char, host, hosts) {
        guint node;
        if (!find_node_index(builder, host, &node))
            continue;
        json_array_append(builder->evidence[node].failed_tests, entry);
        builder->evidence[node].outcome_counts[outcome]++;
    }
}

// Covers the stages whose results are in no pair matrix.
static void add_failed_tests(Builder *builder)
{
    g_autoptr(GHashTable) evidence = g_hash_table_new(nullptr, nullptr);
    LR_FOREACH (LrFault, fault, builder->fleet->faults)
        LR_FOREACH (LrTest, test, fault->evidence)
            g_hash_table_add(evidence, test);
    LR_FOREACH (LrTest, test, builder->page->report->tests) {
        LrStageScope scope = test->stage.scope;
        bool is_in_scope =
            scope == LR_SCOPE_REACHABILITY || scope == LR_SCOPE_NODE || scope == LR_SCOPE_GROUP;
        if (is_in_scope &&
            (lr_test_result_is_failure(test->result) || g_hash_table_contains(evidence, test)))
            add_failed_test(builder, test, test_index);
    }
}

// The most frequent bad outcome, since a few of a node's tests may have had a faulty partner.
static LrHtmlOutcome find_typical_outcome(const NodeEvidence *evidence)
{
    LrHtmlOutcome typical = LR_HTML_OUTCOME_PASSED;
    guint max_count = 1;
    for (LrHtmlOutcome outcome = LR_HTML_OUTCOME_SLOW; outcome < LR_HTML_OUTCOME_COUNT; outcome++) {
        if (evidence->outcome_counts[outcome] >= max_count) {
            typical = outcome;
            max_count = evidence->outcome_counts[outcome];
        }
    }
    return typical;
}

// Returns the index of `reason` in Fleet.reasons. A fault of many nodes gives each the same long
// text.
static json_t *add_reason(Builder *builder, const char *reason)
{
    gpointer index;
    if (!g_hash_table_lookup_extended(builder->reason_indexes, reason, nullptr, &index)) {
        index = GSIZE_TO_POINTER(json_array_size(builder->reasons));
        g_hash_table_insert(builder->reason_indexes, (gpointer)reason, index);
        json_array_append_new(builder->reasons, lr_html_build_json_text(builder->page, reason));
    }
    return json_integer(GPOINTER_TO_UINT(index));
}

static json_t *build_node(Builder *builder, const LrNode *node, const NodeEvidence *evidence)
{
    const LrHtmlWriter *page = builder->page;
    json_t *reasons = json_array(), *stages = json_array();
    LR_FOREACH (char, reason, node->reasons)
        json_array_append_new(reasons, add_reason(builder, reason));
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, node->stage_verdicts);
    for (gpointer stage, verdict; g_hash_table_iter_next(&iterator, &stage, &verdict);)
        json_array_append_new(stages,
                              json_pack("[o, s]", lr_html_build_json_text(page, stage),
                                        lr_node_verdict_to_string(GPOINTER_TO_INT(verdict))));
    bool is_faulty = node->verdict == LR_NODE_FAILED || node->verdict == LR_NODE_FLAKY;
    return json_pack("{s:o, s:o, s:s, s:o, s:i, s:o, s:o, s:o}", "name",
                     lr_html_build_json_text(page, node->name), "group",
                     lr_html_build_json_text(page, node->switch_name), "verdict",
                     lr_node_verdict_to_string(node->verdict), "bandwidth",
                     lr_json_from_number(node->bandwidth), "outcome",
                     is_faulty ? find_typical_outcome(evidence) : LR_HTML_OUTCOME_PASSED, "reasons",
                     reasons, "stages", stages, "failedTests", evidence->failed_tests);
}

static json_t *build_fault(const Builder *builder, const LrFault *fault, guint fault_index)
{
    json_t *sides = json_array();
    for (guint i = 0; fault->groups && i < fault->groups->len; i++) {
        json_t *side = json_array();
        guint node;
        LR_FOREACH (char, name, (GPtrArray *)fault->groups->pdata[i])
            if (find_node_index(builder, name, &node))
                json_array_append_new(side, json_integer(node));
        json_array_append_new(sides, side);
    }
    return json_pack("{s:o, s:s, s:o, s:s, s:o}", "id", json_sprintf(LR_PAGE_FAULT_ID, fault_index),
                     "part", lr_component_kind_to_string(fault->component), "name",
                     lr_html_build_json_text(builder->page, fault->name), "verdict",
                     lr_node_verdict_to_string(fault->verdict), "sides", sides);
}

void lr_html_add_fleet_data(LrHtmlWriter *page, json_t *data)
{
    const LrFleet *fleet = page->report->fleet;
    g_autoptr(GHashTable) node_indexes = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree NodeEvidence *evidence = g_new0(NodeEvidence, fleet->nodes->len);
    LR_FOREACH (LrNode, node, fleet->nodes) {
        g_hash_table_insert(node_indexes, (gpointer)node->name, GUINT_TO_POINTER(node_index));
        evidence[node_index].failed_tests = json_array();
    }
    g_autoptr(GHashTable) reason_indexes = g_hash_table_new(g_str_hash, g_str_equal);
    Builder builder = {page, fleet, node_indexes, evidence, reason_indexes, json_array()};
    json_t *matrices = build_matrices(&builder);
    add_failed_tests(&builder);

    json_t *nodes = json_array(), *faults = json_array();
    LR_FOREACH (LrNode, node, fleet->nodes)
        json_array_append_new(nodes, build_node(&builder, node, &evidence[node_index]));
    LR_FOREACH (LrFault, fault, fleet->faults)
        json_array_append_new(faults, build_fault(&builder, fault, fault_index));
    json_object_set_new(data, "fleet",
                        json_pack("{s:b, s:i, s:o, s:o, s:o, s:o}", "isValidation",
                                  fleet->is_validation, "rounds", fleet->round_count, "nodes",
                                  nodes, "faults", faults, "matrices", matrices, "reasons",
                                  builder.reasons));
}
