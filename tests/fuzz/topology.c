// Any bytes as topology.conf and as topology.yaml.
#include "input_file.h"
#include "workflow/topology_file.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
    for (const char *const *name = LR_STRV("topology.conf", "topology.yaml"); *name; name++) {
        g_autoptr(GError) error = nullptr;
        g_autoptr(GHashTable) switches =
            lr_topology_file_load(write_input_file(*name, data, size), &error);
        g_assert_true((switches == nullptr) == (error != nullptr));
    }
    return 0;
}
