// Groups the input directories of two-node logs into sites, which are separate fleets.
#pragma once

#include "model/report.h"

// Maps each LrTest.input_directory to the first directory of its site. Directories that share a
// host are one site. Those of a site with fewer than `min_table_count` two-node tables are absent.
GHashTable *lr_find_sites(const LrReport *report, guint min_table_count);
