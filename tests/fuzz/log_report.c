// Any bytes as a log, through its causes and verdict to every output, which must be UTF-8 text.
#include "input_file.h"
#include "report/outputs.h"
#include "workflow/pipeline.h"

static void check_output(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, nullptr), *text = nullptr;
    gsize length;
    g_assert_true(g_file_get_contents(path, &text, &length, nullptr));
    g_assert_true(g_utf8_validate_len(text, length, nullptr) && !strchr(text, '\x1b'));
}

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
    const char *path = write_input_file("input.log", data, size);
    g_autofree char *output_directory = g_build_filename(input_directory, "out", nullptr);
    LrPipelineOptions options = {.output = output_directory};
    if (size % 2)
        options.overrides.hardware = (char *)"gpu=h100,nics=8,nic_gbps=400";
    g_autoptr(GError) error = nullptr;
    g_autoptr(LrPipeline) pipeline = lr_pipeline_new(&options, nullptr);
    g_autoptr(LrReport) report = lr_pipeline_report_paths(pipeline, LR_STRV(path), false, &error);
    g_assert_true((report == nullptr) == (error != nullptr));
    for (const LrOutput *output = lr_outputs; report && output->name; output++)
        if (lr_output_is_present(output, report))
            check_output(output_directory, output->name);
    return 0;
}
