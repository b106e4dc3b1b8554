#include "reader.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
    return fuzz_reader("nvbandwidth Version: v0.8\n", data, size);
}
