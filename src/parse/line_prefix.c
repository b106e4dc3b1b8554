#include "parse/line_prefix.h"

#include "parse/cell.h"

constexpr int MAX_LABEL_LENGTH = 255;
#define CHANNEL "<stdaaa>:"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

// In a template, 9 matches a digit, _ a digit or a space, a a letter, and T a T or a space.
static gsize match_template(const char *text, const char *template)
{
    gsize i = 0;
    for (; template[i]; i++) {
        char c = text[i];
        if (!(template[i] == '9'   ? is_digit(c)
              : template[i] == '_' ? is_digit(c) || c == ' '
              : template[i] == 'a' ? g_ascii_isalpha(c)
              : template[i] == 'T' ? c == 'T' || c == ' '
                                   : c == template[i]))
            return 0;
    }
    return i;
}

static gsize match_timestamp(const char *text)
{
    static const char *const templates[] = {
        "9999-99-99T99:99:99",      "9999/99/99 99:99:99", "99:99:99",
        "aaa aaa _9 99:99:99 9999", "aaa _9 99:99:99",
    };
    // Each template has a separator within its first five characters, which few lines have.
    gsize length = 0, initial_length = 0;
    while (initial_length < 5 && g_ascii_isalnum(text[initial_length]))
        initial_length++;
    for (guint i = 0;
         initial_length >= 2 && initial_length <= 4 && !length && i < G_N_ELEMENTS(templates); i++)
        length = templates[i][initial_length] == text[initial_length]
                     ? match_template(text, templates[i])
                     : 0;
    if (!length)
        return 0;
    if ((text[length] == '.' || text[length] == ',') && is_digit(text[length + 1]))
        for (length++; is_digit(text[length]);)
            length++;
    if (text[length] == 'Z')
        return length + 1;
    if (text[length] == '+' || text[length] == '-')
        for (length++; is_digit(text[length]) || text[length] == ':';)
            length++;
    return length;
}

// Matches what CI systems, container runtimes and loggers print between timestamp and text.
static gsize match_channel(const char *text)
{
    static const char *const templates[] = {" 99O+",      " 99O ",      " 99E ", " stdout F ",
                                            " stderr F ", " - INFO - ", " INFO "};
    if (text[0] != ' ' ||
        !(is_digit(text[1]) || text[1] == 's' || text[1] == '-' || text[1] == 'I'))
        return 0;
    gsize length = 0;
    for (guint i = 0; !length && i < G_N_ELEMENTS(templates); i++)
        length = match_template(text, templates[i]);
    return length;
}

static void add_label(LrLineSource *source, const char *label, gsize length, bool is_rank)
{
    if (!source || source->length + length + 2 > sizeof source->labels)
        return;
    // An empty fragment leaves its label twice in a row.
    if (source->length - source->outer == length + 1 &&
        memcmp(source->labels + source->outer, label, length) == 0)
        return;
    source->outer = source->length;
    memcpy(source->labels + source->length, label, length);
    source->length += length;
    source->labels[source->length++] = ' ';
    source->labels[source->length] = '\0';
    if (!source->outer && !is_rank)
        source->origin = source->length;
}

static const char *record_timestamp(const char *timestamp, const char *end, LrLineSource *source)
{
    if (source) {
        source->timestamp = timestamp;
        source->timestamp_end = end;
    }
    return end;
}

// The length of "[...]", unless it contains JSON syntax; else 0.
static gsize match_bracket(const char *text)
{
    if (*text != '[')
        return 0;
    for (gsize i = 1; i < MAX_LABEL_LENGTH && (guchar)text[i] >= ' '; i++) {
        if (text[i] == ']')
            return i > 1 ? i + 1 : 0;
        if (text[i] == '"' || text[i] == '{' || text[i] == '[')
            break;
    }
    return 0;
}

gsize lr_prefix_measure_mpi_tag(const char *text)
{
    gsize length = match_bracket(text);
    if (!length)
        return 0;
    length += match_bracket(text + length); // --output tag-detailed
    gsize channel = match_template(text + length, CHANNEL);
    return channel ? length + channel : 0;
}

static const char *skip_bracket(const char *text, LrLineSource *source)
{
    gsize length = match_bracket(text), tag = lr_prefix_measure_mpi_tag(text);
    // RVS follows this tag with an action's name, which is not a source.
    if (!length || g_str_has_prefix(text, "[RESULT]"))
        return nullptr;
    const char *inside = text + 1, *end = text + length;
    length -= 2;
    if (tag && match_timestamp(inside)) // Open MPI 5's timestamp, which identifies no source
        return record_timestamp(text, end, source);
    if (tag) {
        add_label(source, inside, length, true);
        // Open MPI 5, which has a job's name in the tag, adds a space.
        return text + tag + (text[tag] == ' ' && memchr(inside, '@', length));
    }
    gsize digits = strspn(inside, "0123456789, ");
    if (digits == length)
        add_label(source, inside, length, true);
    else if (match_timestamp(inside) ||
             (inside[digits] == '.' && strspn(inside, "0123456789. ") == length))
        record_timestamp(text, end, source);
    else if (memchr(inside, ' ', length))
        return nullptr;
    else if (strcspn(inside, "0123456789/") < length) // "[INFO]" identifies no source
        add_label(source, inside, length, false);
    end += *end == ':';
    return end + (*end == ' ');
}

// Ray's and SkyPilot's "(head, rank=0, pid=4021) ".
static const char *skip_process(const char *text, LrLineSource *source)
{
    gsize length = 1;
    while (length < MAX_LABEL_LENGTH && (guchar)text[length] >= ' ' && text[length] != ')')
        length++;
    if (text[length] != ')' || !memmem(text, length, "pid=", 4))
        return nullptr;
    add_label(source, text + 1, length - 1, false);
    return text + length + 1 + (text[length + 1] == ' ');
}

// Matches the rank after the host name in PALS's "x1000c0s0b0n0 12: ".
static bool is_rank_label(const char *text)
{
    gsize digits = *text == ' ' ? strspn(text + 1, "0123456789") : 0;
    return digits && text[digits + 1] == ':' && text[digits + 2] == ' ';
}

// srun's "12: ", pdsh's "node1: " and Compose's "node-1  | ".
static const char *skip_name(const char *text, LrLineSource *source)
{
    gsize length = 0, digits = 0;
    for (char c; length < MAX_LABEL_LENGTH && (c = text[length]); length++) {
        if (is_digit(c))
            digits++;
        else if (!g_ascii_isalpha(c) && !(length && (c == '-' || c == '.' || c == '_')))
            break;
    }
    const char *end = text + length;
    // Benchmarks start lines of their own with "Final:", "Datatype:" and the like.
    if (!length || (!digits && g_ascii_isupper(*text)))
        return nullptr;
    if (*end != ':') {
        if (!g_ascii_isalpha(*text) || !digits)
            return nullptr;
        if (is_rank_label(end)) {
            add_label(source, text, length, false);
            return end;
        }
        end += strspn(end, " ");
        if (*end != '|')
            return nullptr;
    }
    end++;
    if ((guchar)*end > ' ' || lr_skip_prefix(text, "rccl-tests:") ||
        lr_skip_prefix(text, "nprocs:"))
        return nullptr;
    add_label(source, text, length, digits == length);
    return end + (*end == ' ');
}

static const char *skip_prefix(const char *text, LrLineSource *source)
{
    if (*text == '[')
        return skip_bracket(text, source);
    if (*text == '>')
        return text + 1;
    if (*text == '<') // Open MPI's timestamp has this after it even without a tag
        return match_template(text, CHANNEL) ? text + strlen(CHANNEL) : nullptr;
    if (*text == '(')
        return skip_process(text, source);
    if (!g_ascii_isalnum(*text))
        return nullptr;
    // A row starts with a number and a space, and no prefix does.
    const char *digits_end = text;
    while (is_digit(*digits_end))
        digits_end++;
    if (*digits_end == ' ')
        return nullptr;
    gsize timestamp = match_timestamp(text);
    if (!timestamp)
        return skip_name(text, source);
    const char *end = record_timestamp(text, text + timestamp, source);
    gsize channel = match_channel(end);
    end += channel ? channel : *end == ':';
    return end + (!channel && *end == ' ');
}

// `gh run view --log` puts the job and the step, each with a tab, before the time.
static const char *skip_job_and_step(const char *line, LrLineSource *source)
{
    const char *step = line + strcspn(line, "\t\r\n");
    const char *timestamp = *step == '\t' ? step + 1 + strcspn(step + 1, "\t\r\n") : step;
    if (*timestamp != '\t' || !match_template(timestamp + 1, "9999-99-99T"))
        return line;
    add_label(source, line, step - line, false);
    return timestamp + 1;
}

const char *lr_prefix_skip(const char *line, LrLineSource *source)
{
    if (g_ascii_isalpha(*line))
        line = skip_job_and_step(line, source);
    for (;;) {
        const char *text = line;
        while (*text == ' ' || *text == '\t')
            text++;
        text = skip_prefix(text, source);
        if (!text)
            return line;
        line = text;
    }
}
