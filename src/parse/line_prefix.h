// Parses the prefixes that launchers, CI systems and loggers add to a line.
#pragma once

#include <glib.h>

// The source of a line: its host, pod and rank labels, each followed by a space.
typedef struct {
    char labels[512];
    guint length;
    guint origin; // the length of the first label, when that names a host or pod and not a rank
    guint outer;  // the length without the last label
    const char *timestamp, *timestamp_end; // in the line; its digits vary when the prefix repeats
} LrLineSource;

// Returns the start of the text, including its indentation. Appends the labels to `source` unless
// that is null. `line` ends at a NUL or a line terminator.
const char *lr_prefix_skip(const char *line, LrLineSource *source);

// The length of the Open MPI tag that `text` starts with; else 0.
gsize lr_prefix_measure_mpi_tag(const char *text);
