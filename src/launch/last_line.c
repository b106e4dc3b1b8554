#include "launch/last_line.h"

#include "util/format.h"

#include <stdio.h>

constexpr int MAX_LINE_LENGTH = 200;
// More than a launcher prints about one failed rank.
constexpr int TAIL_BYTES = 4096;

// Open MPI frames each message with dashes, and MPICH with equals signs.
static bool is_frame(const char *line)
{
    gsize length = strlen(line);
    return length >= 70 && (strspn(line, "-") == length || strspn(line, "=") == length);
}

static bool is_launcher_line(const char *line)
{
    return g_regex_match_simple(
        "^(srun|slurmstepd|linerate): |^\\[\\S+:\\d+\\] |^\\[(mpiexec|proxy:)|"
        "^Warning: Permanently added",
        line, 0, 0);
}

char *lr_job_log_read_last_line(const char *log_path, bool has_launcher)
{
    FILE *file = fopen(log_path, "re");
    if (!file)
        return nullptr;
    char tail[TAIL_BYTES + 1] = "";
    bool is_whole_file = fseek(file, -TAIL_BYTES, SEEK_END) != 0;
    gsize length = fread(tail, 1, TAIL_BYTES, file);
    fclose(file);
    if (strlen(tail) != length)
        return nullptr;
    g_auto(GStrv) lines = g_strsplit(tail, "\n", -1);
    bool is_in_frame = false;
    // Unless the tail is the whole file, its first line is incomplete.
    for (guint i = g_strv_length(lines); i > (is_whole_file ? 0 : 1); i--) {
        const char *line = g_strstrip(lines[i - 1]);
        if (has_launcher && is_frame(line))
            is_in_frame = !is_in_frame;
        else if (*line && !is_in_frame && !(has_launcher && is_launcher_line(line)))
            return strlen(line) < MAX_LINE_LENGTH ? lr_sanitize_text(line) : nullptr;
    }
    return nullptr;
}
