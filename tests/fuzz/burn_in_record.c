// Whatever loads as burn-in.json can be saved and loaded again.
#include "rundir/burn_in_record.h"

#include "input_file.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
    write_input_file(LR_BURN_IN_FILE, data, size);
    g_autoptr(GError) error = nullptr;
    g_autoptr(LrBurnInRecord) record = lr_burn_in_record_load(input_directory, &error);
    g_assert_true((record == nullptr) == (error != nullptr));
    if (!record)
        return 0;
    g_assert_true(lr_burn_in_record_save(record, input_directory, nullptr));
    g_autoptr(LrBurnInRecord) again = lr_burn_in_record_load(input_directory, nullptr);
    g_assert_true(again && again->has_passed->len == record->has_passed->len &&
                  again->timeline->len == record->timeline->len);
    return 0;
}
