#include "reader.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
    return fuzz_reader("TransferBench v1.70\n", data, size);
}
