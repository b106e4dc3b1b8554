#include "report/write.h"

#include "report/bundle.h"
#include "report/file_links.h"

#include <errno.h>
#include <glib/gstdio.h>

static bool write_outputs(const LrReportView *view, const char *directory, GError **error)
{
    for (const LrOutput *output = lr_outputs; output->name; output++) {
        g_autofree char *path = g_build_filename(directory, output->name, nullptr);
        if (lr_output_is_present(output, view->report)) {
            if (!lr_write_atomically(path, output->write, view, error))
                return false;
        } else if (g_unlink(path) != 0 && errno != ENOENT) {
            // A stale host list could be mistaken for this report's.
            return lr_fail_errno(error, "cannot remove %s", path);
        }
    }
    return true;
}

LrReportView *lr_report_write(const LrReport *report, const LrWriteOptions *options, GError **error)
{
    g_autoptr(LrReportView) view = lr_report_view_new(report, &options->view, options->secrets);
    const GPtrArray *option_errors = view->comparison->option_errors;
    if (options->view.is_strict && option_errors->len) {
        lr_fail(error, "%s", (char *)option_errors->pdata[0]);
        return nullptr;
    }
    g_autoptr(GPtrArray) files = lr_links_list_files(report);
    if (!(view->links = lr_links_new_for_directory(files, options, error)) ||
        !write_outputs(view, options->output_directory, error) ||
        (options->zip && !lr_bundle_write(view, files, options, error)))
        return nullptr;
    return g_steal_pointer(&view);
}
