#include "reader.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
    return fuzz_reader("[RESULT] [1.0] Action name :a\n", data, size);
}
