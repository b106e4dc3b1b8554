#include "reader.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
    return fuzz_reader("@rank 0 0 node1 eth0;\n", data, size);
}
