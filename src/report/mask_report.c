#include "report/mask_report.h"

#include "model/findings/input.h"
#include "report/file_links.h"
#include "secrets/mask_file.h"

static void mask_text(const LrSecrets *secrets, char **text)
{
    g_autofree char *original = *text;
    *text = lr_secrets_mask(secrets, original);
}

static void mask_texts(const LrSecrets *secrets, GStrv texts)
{
    for (; texts && *texts; texts++)
        mask_text(secrets, texts);
}

static void mask_findings(const LrSecrets *secrets, GPtrArray *findings)
{
    LR_FOREACH (LrFinding, finding, findings)
        lr_finding_transform_text(finding, (LrTextTransformFunc)lr_secrets_mask, secrets);
}

static void mask_test(const LrSecrets *secrets, LrTest *test)
{
    mask_text(secrets, &test->suite);
    mask_text(secrets, &test->name);
    mask_text(secrets, &test->description);
    mask_text(secrets, &test->source);
    if (test->log)
        mask_text(secrets, &test->log->title);
    LR_FOREACH (LrFile, file, test->files)
        mask_text(secrets, &file->title);
    mask_text(secrets, &test->command);
    mask_texts(secrets, test->parameters);
    mask_texts(secrets, test->environment);
    mask_findings(secrets, test->findings);
    LR_FOREACH (LrTable, table, test->tables) {
        mask_text(secrets, &table->status_text);
        mask_texts(secrets, table->nccl ? table->nccl->variables : nullptr);
        mask_findings(secrets, table->findings);
        LR_FOREACH (LrParseDiagnostic, diagnostic, table->diagnostics)
            mask_text(secrets, &diagnostic->text);
    }
}

void lr_report_mask(LrReport *report, LrSecrets *secrets)
{
    LR_FOREACH (LrTest, test, report->tests) {
        lr_secrets_add(secrets, (const char *const *)test->parameters);
        lr_secrets_add(secrets, (const char *const *)test->environment);
        lr_secrets_add(secrets, (const char *[]){test->command, nullptr});
        LR_FOREACH (LrTable, table, test->tables)
            if (table->nccl)
                lr_secrets_add(secrets, (const char *const *)table->nccl->variables);
    }
    LR_FOREACH (LrTest, test, report->tests)
        mask_test(secrets, test);
    mask_text(secrets, &report->title);
    mask_text(secrets, &report->description);
    mask_texts(secrets, report->metadata);
    mask_findings(secrets, report->findings);
    LR_FOREACH (LrFile, file, report->files)
        mask_text(secrets, &file->title);
    if (!report->fleet)
        return;
    LR_FOREACH (LrFault, fault, report->fleet->faults) {
        mask_text(secrets, &fault->message);
        mask_text(secrets, &fault->cause);
        mask_text(secrets, &fault->action);
    }
    LR_FOREACH (LrNode, node, report->fleet->nodes)
        for (guint i = 0; i < node->reasons->len; i++)
            mask_text(secrets, (char **)&node->reasons->pdata[i]);
}

// true if the outputs may quote lines of the test's log.
static bool is_quoted(const LrTest *test)
{
    LR_FOREACH (LrFinding, finding, test->findings)
        if (finding->severity == LR_SEVERITY_FAILURE &&
            finding->category != LR_CATEGORY_PERFORMANCE)
            return true;
    return false;
}

static void withhold_binary_files(const LrSecrets *secrets, GPtrArray *files, LrReport *report)
{
    for (guint i = 0; i < files->len;) {
        const LrFile *file = files->pdata[i];
        if (!lr_secrets_must_withhold(secrets, file)) {
            i++;
            continue;
        }
        lr_findings_add(report->findings, LR_FINDING(artifact_withheld),
                        LR_VALUES(LR_TEXT("path", file->title)));
        g_ptr_array_remove_index(files, i);
    }
}

bool lr_report_collect_file_secrets(LrReport *report, bool all_files, LrSecrets *secrets,
                                    GError **error)
{
    if (all_files) {
        g_autoptr(GPtrArray) files = lr_links_list_files(report);
        LR_FOREACH (LrFile, file, files)
            if (!lr_secrets_learn_file(secrets, file, error))
                return false;
        LR_FOREACH (LrTest, test, report->tests)
            withhold_binary_files(secrets, test->files, report);
        withhold_binary_files(secrets, report->files, report);
        return true;
    }
    LR_FOREACH (LrTest, test, report->tests)
        if (test->log && is_quoted(test) && !lr_secrets_learn_file(secrets, test->log, error))
            return false;
    return true;
}
