#include "rundir/journal_entry.h"

#include "model/findings/json.h"
#include "util/json.h"
#include "util/json_access.h"

#include <math.h>

// Returns null for a null `text`. `secrets` may be null.
static json_t *encode_text(const char *text, const LrSecrets *secrets)
{
    if (!text)
        return nullptr;
    g_autofree char *masked = secrets ? lr_secrets_mask(secrets, text) : nullptr;
    return lr_json_from_string(masked ? masked : text);
}

void lr_journal_entry_free(LrJournalEntry *entry)
{
    g_free(entry->key);
    g_free(entry->ended);
    g_clear_pointer(&entry->test, lr_test_free);
    g_free(entry->log);
    g_free(entry->artifacts);
    g_strfreev(entry->other_logs);
    g_strfreev(entry->aliases);
    g_free(entry);
}

static json_t *encode_list(const void *list, const LrSecrets *secrets)
{
    const char *const *texts = list;
    json_t *array = texts && *texts ? json_array() : nullptr;
    for (; array && *texts; texts++)
        json_array_append_new(array, encode_text(*texts, secrets));
    return array;
}

static json_t *encode_findings(const GPtrArray *findings, const LrSecrets *secrets)
{
    json_t *array = findings->len ? json_array() : nullptr;
    LR_FOREACH (LrFinding, finding, findings) {
        g_autoptr(LrFinding) masked = lr_finding_copy(finding);
        if (secrets)
            lr_finding_transform_text(masked, (LrTextTransformFunc)lr_secrets_mask, secrets);
        json_array_append_new(array, lr_finding_encode(masked));
    }
    return array;
}

static json_t *encode_stage(const LrStageContext *stage)
{
    if (stage->scope == LR_SCOPE_NONE)
        return nullptr;
    return json_pack("{s:s, s:o*, s:o*, s:i}", "scope", lr_stage_scope_to_string(stage->scope),
                     "stage", encode_text(stage->stage, nullptr), "rail",
                     encode_text(stage->rail, nullptr), "round", (int)stage->round);
}

static json_t *encode_launch(const LrLaunchRecord *launch, const LrSecrets *secrets)
{
    if (!launch->kind)
        return nullptr;
    return json_pack(
        "{s:s, s:o*, s:i, s:i, s:i, s:o*, s:o*, s:o*}", "kind", launch->kind, "binary",
        encode_text(launch->binary, secrets), "nodes", launch->node_count, "ranks",
        launch->rank_count, "gpus_per_node", launch->gpus_per_node, "nvlink_domains",
        launch->nvlink_domain_count ? json_integer(launch->nvlink_domain_count) : nullptr,
        "exit_status", launch->has_exit_status ? json_integer(launch->exit_status) : nullptr,
        "signal", launch->signal ? json_integer(launch->signal) : nullptr);
}

json_t *lr_journal_entry_encode(const LrJournalEntry *entry, const LrSecrets *secrets)
{
    const LrTest *test = entry->test;
    const struct {
        const char *name;
        json_t *value; // null is omitted
    } members[] = {
        {"key", encode_text(entry->key, nullptr)},
        {"position", json_integer(entry->position)},
        {"suite", encode_text(test->suite, secrets)},
        {"name", encode_text(test->name, secrets)},
        {"description", encode_text(test->description, secrets)},
        {"parameters", encode_list(test->parameters, secrets)},
        {"repeat", test->repeat ? json_integer(test->repeat) : nullptr},
        {"outcome", json_string(lr_test_result_to_string(test->result))},
        {"findings", encode_findings(test->findings, secrets)},
        {"rerun", entry->is_rerun ? json_true() : nullptr},
        {"ended", encode_text(entry->ended, nullptr)},
        {"seconds", json_real(test->seconds)},
        {"command", encode_text(test->command, secrets)},
        {"launch", encode_launch(&test->launch, secrets)},
        {"environment", encode_list(test->environment, secrets)},
        {"hosts", encode_list(test->hosts, nullptr)},
        {"aliases", encode_list(entry->aliases, nullptr)},
        {"shared_fabric", test->shared_fabric ? json_true() : nullptr},
        {"place", encode_stage(&test->stage)},
        {"benchmark", encode_text(test->benchmark, nullptr)},
        {"measured", test->launch.had_table ? json_true() : nullptr},
        {"log", encode_text(entry->log, nullptr)},
        {"other_logs", encode_list(entry->other_logs, nullptr)},
        {"artifacts", encode_text(entry->artifacts, nullptr)},
        {"criteria", json_incref(test->criteria)},
    };
    json_t *object = json_object();
    for (guint i = 0; i < G_N_ELEMENTS(members); i++)
        if (members[i].value)
            json_object_set_new_nocheck(object, members[i].name, members[i].value);
    return object;
}

// With `has_assignments`, each item must be "name=value".
static bool decode_list(json_t *entry, const char *name, bool has_assignments, GStrv *list,
                        GError **error)
{
    json_t *array = json_object_get(entry, name);
    if (!array)
        return true;
    if (!json_is_array(array))
        return lr_fail(error, "'%s' is not a list", name);
    *list = g_new0(char *, json_array_size(array) + 1);
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));
        if (!text || (has_assignments && !strchr(text, '=')))
            return lr_fail(error, "item %zu of '%s' is malformed", i + 1, name);
        (*list)[i] = g_strdup(text);
    }
    return true;
}

static bool decode_findings(json_t *findings, LrTest *test, GError **error)
{
    for (size_t i = 0; i < json_array_size(findings); i++) {
        LrFinding *finding = lr_finding_decode(json_array_get(findings, i), error);
        if (!finding) {
            g_prefix_error(error, "finding %zu: ", i + 1);
            return false;
        }
        g_ptr_array_add(test->findings, finding);
    }
    return true;
}

static bool decode_stage(json_t *object, const char *key, LrStageContext *stage, GError **error)
{
    const char *scope_name, *stage_name, *rail = nullptr;
    LrStageScope scope;
    int round;
    json_error_t json_error;
    if (json_unpack_ex(object, &json_error, 0, "{s:s, s:s, s?s, s:i}", "scope", &scope_name,
                       "stage", &stage_name, "rail", &rail, "round", &round) != 0)
        return lr_fail(error, "place: %s", json_error.text);
    if (!lr_stage_scope_from_string(scope_name, &scope))
        return lr_fail(error, "'%s' is unknown", scope_name);
    *stage = (LrStageContext){.scope = scope,
                              .stage = lr_intern_string(stage_name),
                              .rail = lr_intern_string(rail),
                              .round = MAX(round, 0),
                              .test_index = lr_stage_key_parse_test_index(key)};
    return true;
}

static guint get_count(json_t *object, const char *name)
{
    return CLAMP(json_integer_value(json_object_get(object, name)), 0, G_MAXINT);
}

// `launch` may be null.
static LrLaunchRecord decode_launch(json_t *launch, bool had_table)
{
    return (LrLaunchRecord){
        .kind = lr_intern_string(lr_json_get_string(launch, "kind")),
        .binary = lr_intern_string(lr_json_get_string(launch, "binary")),
        .node_count = get_count(launch, "nodes"),
        .rank_count = get_count(launch, "ranks"),
        .gpus_per_node = get_count(launch, "gpus_per_node"),
        .nvlink_domain_count = get_count(launch, "nvlink_domains"),
        .has_exit_status = json_is_integer(json_object_get(launch, "exit_status")),
        .exit_status = (int)get_count(launch, "exit_status"),
        .signal = (int)get_count(launch, "signal"),
        .had_table = had_table,
    };
}

static LrTest *decode_test(json_t *object, const char *key, GError **error)
{
    const char *suite, *name, *outcome, *description = nullptr, *command = nullptr,
                                        *benchmark = nullptr;
    json_t *findings = nullptr, *stage = nullptr, *criteria = nullptr;
    int repeat = 0, shared_fabric = false;
    double seconds = NAN;
    json_error_t json_error;
    if (json_unpack_ex(object, &json_error, 0,
                       "{s:s, s:s, s:s, s?s, s?s, s?s, s?o, s?o, s?o, s?i, s?b, s?F}", "suite",
                       &suite, "name", &name, "outcome", &outcome, "description", &description,
                       "command", &command, "benchmark", &benchmark, "findings", &findings, "place",
                       &stage, "criteria", &criteria, "repeat", &repeat, "shared_fabric",
                       &shared_fabric, "seconds", &seconds) != 0) {
        lr_fail(error, "%s", json_error.text);
        return nullptr;
    }
    g_autoptr(LrTest) test = lr_test_new(suite, name);
    test->description = g_strdup(description);
    test->repeat = MAX(repeat, 0);
    test->command = g_strdup(command);
    test->benchmark = lr_intern_string(benchmark);
    test->seconds = seconds;
    test->shared_fabric = shared_fabric;
    test->criteria = json_incref(criteria);
    test->launch = decode_launch(json_object_get(object, "launch"),
                                 json_is_true(json_object_get(object, "measured")));
    if (!lr_test_result_from_string(outcome, &test->result)) {
        lr_fail(error, "'%s' is unknown", outcome);
        return nullptr;
    }
    if (!decode_findings(findings, test, error) ||
        (stage && !decode_stage(stage, key, &test->stage, error)) ||
        !decode_list(object, "parameters", true, &test->parameters, error) ||
        !decode_list(object, "environment", true, &test->environment, error) ||
        !decode_list(object, "hosts", false, &test->hosts, error))
        return nullptr;
    return g_steal_pointer(&test);
}

LrJournalEntry *lr_journal_entry_decode(json_t *object, GError **error)
{
    const char *key, *log = nullptr, *artifacts = nullptr;
    json_int_t position;
    json_error_t json_error;
    if (json_unpack_ex(object, &json_error, 0, "{s:s, s:I, s?s, s?s}", "key", &key, "position",
                       &position, "log", &log, "artifacts", &artifacts) != 0) {
        lr_fail(error, "%s", json_error.text);
        return nullptr;
    }
    g_autoptr(LrJournalEntry) entry = g_new(LrJournalEntry, 1);
    *entry = (LrJournalEntry){
        .key = g_strdup(key),
        .position = CLAMP(position, 0, G_MAXINT),
        .ended = g_strdup(lr_json_get_string(object, "ended")),
        .is_rerun = json_is_true(json_object_get(object, "rerun")),
        .test = decode_test(object, key, error),
        .log = g_strdup(log),
        .artifacts = g_strdup(artifacts),
    };
    if (!entry->test || !decode_list(object, "aliases", true, &entry->aliases, error) ||
        !decode_list(object, "other_logs", false, &entry->other_logs, error))
        return nullptr;
    return g_steal_pointer(&entry);
}

LrJournalEntry *lr_journal_entry_copy_masked(const LrJournalEntry *entry, const LrSecrets *secrets,
                                             GError **error)
{
    g_autoptr(json_t) object = lr_journal_entry_encode(entry, secrets);
    return lr_journal_entry_decode(object, error);
}

LrTest *lr_journal_entry_create_test(const LrJournalEntry *entry)
{
    const LrTest *recorded = entry->test;
    LrTest *test = lr_test_new(recorded->suite, recorded->name);
    test->description = g_strdup(recorded->description);
    test->source = g_strdup(entry->log);
    test->parameters = g_strdupv(recorded->parameters);
    test->repeat = recorded->repeat;
    test->command = g_strdup(recorded->command);
    test->benchmark = recorded->benchmark;
    test->environment = g_strdupv(recorded->environment);
    test->hosts = g_strdupv(recorded->hosts);
    test->seconds = recorded->seconds;
    test->shared_fabric = recorded->shared_fabric;
    test->stage = recorded->stage;
    test->launch = recorded->launch;
    test->criteria = json_incref(recorded->criteria);
    test->result = recorded->result;
    LR_FOREACH (LrFinding, finding, recorded->findings)
        g_ptr_array_add(test->findings, lr_finding_copy(finding));
    return test;
}
