// The run-level record of --emit-results.
#include "compat/rccl/rccl_private.h"
#include "util/json.h"
#include "util/subprocess.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr int QUERY_TIMEOUT_SECONDS = 15;

const char *lr_rccl_result_to_string(LrTestResult result)
{
    static const char *const names[] = {
        [LR_RESULT_PASSED] = "PASSED",   [LR_RESULT_FAILED] = "FAILED",
        [LR_RESULT_TIMEOUT] = "TIMEOUT", [LR_RESULT_SKIPPED] = "SKIPPED",
        [LR_RESULT_FLAKY] = "FAILED",    [LR_RESULT_INCONCLUSIVE] = "FAILED",
    };
    return names[result];
}

// Takes ownership of `text`, which may be null.
static json_t *to_trimmed_string(char *text)
{
    json_t *value = lr_json_from_string(text ? g_strstrip(text) : nullptr);
    g_free(text);
    return value;
}

static json_t *query_git(const LrRcclBuild *rccl, const char *option)
{
    return to_trimmed_string(lr_subprocess_capture(
        LR_STRV("git", "-C", rccl->plan->workdir, "rev-parse", option, "HEAD"),
        QUERY_TIMEOUT_SECONDS, nullptr));
}

static json_t *query_branch(const LrRcclBuild *rccl, json_t *commit)
{
    g_autoptr(json_t) name = query_git(rccl, "--abbrev-ref");
    if (g_strcmp0(json_string_value(name), "HEAD") == 0 && json_is_string(commit))
        return json_sprintf("detached (%.12s)", json_string_value(commit));
    return g_steal_pointer(&name);
}

static json_t *read_rocm_version(const LrRcclBuild *rccl)
{
    char *text = nullptr;
    if (rccl->rocm_root) {
        g_autofree char *path = g_build_filename(rccl->rocm_root, ".info", "version", nullptr);
        g_file_get_contents(path, &text, nullptr, nullptr);
    }
    return to_trimmed_string(text);
}

static json_t *query_gpu_architecture(const LrRcclBuild *rccl)
{
    g_autofree char *program =
        rccl->rocm_root ? g_build_filename(rccl->rocm_root, "bin", "rocm_agent_enumerator", nullptr)
                        : nullptr;
    g_autofree char *output =
        program ? lr_subprocess_capture(LR_STRV(program), QUERY_TIMEOUT_SECONDS, nullptr) : nullptr;
    g_auto(GStrv) agents = g_strsplit(output ?: "", "\n", -1);
    for (char **agent = agents; *agent; agent++)
        if (g_str_has_prefix(*agent, "gfx") && !g_str_equal(*agent, "gfx000"))
            return lr_json_from_string(*agent);
    return json_null();
}

static json_t *list_node_names(const LrReport *report)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    json_t *names = json_array();
    LR_FOREACH (LrTest, test, report->tests)
        for (char **host = test->hosts; host && *host; host++)
            if (g_hash_table_add(seen, *host))
                json_array_append_new(names, lr_json_from_string(*host));
    if (json_array_size(names) == 0)
        json_array_append_new(names, lr_json_from_string(g_get_host_name()));
    return names;
}

static json_t *list_tags(const LrRcclOptions *options)
{
    json_t *all = json_array();
    for (char **tag = options->tags; tag && *tag; tag++)
        json_array_append_new(all, lr_json_from_string(*tag));
    g_auto(GStrv) listed = g_strsplit(options->tag_list ?: "", ",", -1);
    for (char **tag = listed; *tag; tag++)
        if (*g_strstrip(*tag))
            json_array_append_new(all, lr_json_from_string(*tag));
    return all;
}

static json_t *build_summary(const LrReport *report)
{
    double seconds = 0;
    LR_FOREACH (LrTest, test, report->tests)
        seconds += isnan(test->seconds) ? 0 : test->seconds;
    guint failed = lr_report_count_results(report, LR_RESULT_FAILED) +
                   lr_report_count_results(report, LR_RESULT_FLAKY) +
                   lr_report_count_results(report, LR_RESULT_INCONCLUSIVE);
    return json_pack("{s:i, s:i, s:i, s:i, s:i, s:f}", "total", report->tests->len, "passed",
                     lr_report_count_results(report, LR_RESULT_PASSED), "failed", failed, "timeout",
                     lr_report_count_results(report, LR_RESULT_TIMEOUT), "skipped",
                     lr_report_count_results(report, LR_RESULT_SKIPPED), "duration_s", seconds);
}

static json_t *build_metadata(const LrReport *report)
{
    json_t *metadata = lr_json_from_assignments((const char *const *)report->metadata);
    json_object_set_new(metadata, "verdict",
                        json_string(lr_report_has_passed(report) ? "pass" : "fail"));
    return metadata;
}

// Derived from the run directory, so that a resumed run updates its own database rows.
static json_t *build_run_id(const char *directory, const LrReport *report)
{
    const char *started = g_environ_getenv(report->metadata, "Started") ?: "";
    g_autoptr(GDateTime) start_time =
        g_date_time_new_from_iso8601(started, nullptr) ?: g_date_time_new_now_utc();
    g_autoptr(GDateTime) utc_time = g_date_time_to_utc(start_time);
    g_autofree char *timestamp = g_date_time_format(utc_time, "%Y%m%dT%H%M%SZ");
    g_autofree char *real_path = realpath(directory, nullptr);
    g_autofree char *identity = g_strjoin(
        "\n", started, g_environ_getenv(report->metadata, "Started on") ?: "", real_path, nullptr);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
    return json_sprintf("%s-%.8s", timestamp, hash);
}

json_t *lr_rccl_build_manifest(const LrRcclBuild *rccl, const char *directory,
                               const LrReport *report, guint gpus_per_node)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%FT%T+00:00");
    json_t *nodes = list_node_names(report), *commit = query_git(rccl, "--verify");
    const struct {
        const char *name;
        json_t *value;
    } members[] = {
        {"run_id", build_run_id(directory, report)},
        {"created_at", json_string(time)},
        {"started_at", lr_json_from_string(g_environ_getenv(report->metadata, "Started") ?: time)},
        {"finished_at",
         lr_json_from_string(g_environ_getenv(report->metadata, "Finished") ?: time)},
        {"rccl_sha", commit},
        {"rccl_branch", query_branch(rccl, commit)},
        {"rocm_version", read_rocm_version(rccl)},
        {"host", lr_json_from_string(g_get_host_name())},
        {"hosts", json_copy(nodes)},
        {"gpu_arch", query_gpu_architecture(rccl)},
        {"node_names", nodes},
        {"num_nodes", json_integer((json_int_t)json_array_size(nodes))},
        {"gpus_per_node", json_integer(gpus_per_node)},
        {"config_name", lr_json_from_string(rccl->plan->name)},
        {"config_description", lr_json_from_string(rccl->plan->description)},
        {"label", lr_json_from_string(rccl->options->run_label)},
        {"tags", list_tags(rccl->options)},
        {"env", lr_json_from_assignments((const char *const *)rccl->plan->environment)},
        {"metadata", build_metadata(report)},
        {"schema_version", json_integer(1)},
        {"emitter_version", json_string("linerate " LR_VERSION)},
        {"coverage", json_incref(rccl->coverage) ?: json_null()},
        {"summary", build_summary(report)},
    };
    json_t *manifest = json_object();
    for (guint i = 0; i < G_N_ELEMENTS(members); i++)
        json_object_set_new(manifest, members[i].name, members[i].value);
    return manifest;
}
