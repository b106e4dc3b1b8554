// Where and how a report is written.
#pragma once

#include "report/view/report_view.h"

typedef struct {
    const char *output_directory;
    const char *temp_directory; // files below it are about to be deleted, so are copied; or null
    bool zip;
    LrViewOptions view;
    LrSecrets *secrets;
    LrReport *baseline;    // stored in the bundle; or null
    const char *operation; // stored in the bundle; or null
} LrWriteOptions;
