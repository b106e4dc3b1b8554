// The container that a test's ranks run in.
#pragma once

#include "util/base.h"

typedef enum {
    LR_RUNTIME_AUTO,
    LR_RUNTIME_APPTAINER,
    LR_RUNTIME_PYXIS,
} LrContainerRuntime;

typedef struct {
    char *image; // an absolute path, or a reference to import
    LrContainerRuntime runtime;
    GStrv mounts;          // "SRC[:DST[:ro]]"; may be null
    GStrv args;            // for `apptainer exec`, or for srun under Pyxis; may be null
    char *cache_directory; // absolute; null for the default
    guint import_timeout_seconds;
    guint start_timeout_seconds;
} LrContainer;

void lr_container_free(LrContainer *container);

// Whether `image` names a file or directory, and not an image to import.
bool lr_container_image_is_path(const char *image);
// A reference such as "nvcr.io/nvidia/x:tag" or "nvcr.io#nvidia/x:tag", in the syntax of `runtime`.
char *lr_container_format_reference(const char *image, LrContainerRuntime runtime);
