// NCCL's debug lines, and the signatures of errors.
#include "reader.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
    return fuzz_reader("node1:7:7 [0] NCCL INFO ", data, size);
}
