#include "input/input.h"

void lr_input_free(LrInput *input)
{
    g_free(input->path);
    g_free(input->source);
    g_free(input->name);
    g_clear_pointer(&input->stream, lr_file_reader_free);
    g_clear_pointer(&input->log, lr_parsed_log_free);
    g_clear_error(&input->error);
    g_free(input);
}

char *lr_source_join(const char *source, const char *name)
{
    bool has_separator = g_str_has_suffix(source, "/") || g_str_has_suffix(source, ":");
    return g_strconcat(source, has_separator ? "" : "/", name, nullptr);
}

// Such a file may quote error messages, and is a log only if it has a table.
static bool is_documentation_or_source(const char *name)
{
    static const char *const extensions[] = {
        ".md", ".rst", ".html", ".sh", ".bash", ".sbatch", ".slurm", ".py",  ".c",
        ".cc", ".cpp", ".cu",   ".h",  ".yaml", ".yml",    ".toml",  nullptr};
    const char *extension = strrchr(name, '.');
    // macOS stores each file's attributes in "._NAME".
    return g_ascii_strncasecmp(name, "README", strlen("README")) == 0 ||
           g_str_has_prefix(name, "._") || (extension && g_strv_contains(extensions, extension));
}

// `log` is null if the file has a line that is too long for a log.
static LrInputContent classify_content(const LrParsedLog *log, const char *name)
{
    if (log && log->table_count)
        return LR_CONTENT_LOG;
    if (is_documentation_or_source(name))
        return LR_CONTENT_DOCUMENTATION;
    if (!log || !log->is_recognized)
        return LR_CONTENT_UNRECOGNIZED;
    return log->is_server_side ? LR_CONTENT_SERVER_SIDE : LR_CONTENT_LOG;
}

void lr_input_parse(LrInput *input, LrParseHints hints)
{
    g_autoptr(LrFileReader) reader = g_steal_pointer(&input->stream);
    if (!reader &&
        !(reader = lr_file_reader_open(input->path, input->source, input->stats, &input->error)))
        return;
    g_autofree char *name = g_path_get_basename(input->stats ? input->path : input->source);
    hints.name = name;
    g_autoptr(LrParsedLog) log = lr_log_file_parse(reader, &hints, &input->error);
    if (input->is_operand) {
        if (log && !log->is_recognized)
            lr_fail(&input->error, "%s: contains no output of a supported benchmark",
                    input->source);
    } else if (log || g_error_matches(input->error, LR_ERROR, LR_ERROR_LONG_LINE)) {
        g_clear_error(&input->error);
        input->content = classify_content(log, name);
    }
    if (!input->error && input->content == LR_CONTENT_LOG)
        input->log = g_steal_pointer(&log);
}
