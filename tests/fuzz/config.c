// Any bytes as a config in each syntax, through to its plan. The first byte chooses the syntax.
#include "config/plan.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
    static const char *const names[] = {"fuzz.json", "fuzz.yaml", "fuzz.toml"};
    if (size == 0)
        return 0;
    g_autoptr(GError) error = nullptr;
    g_autoptr(LrConfig) config = lr_config_parse(names[data[0] % G_N_ELEMENTS(names)],
                                                 (const char *)data + 1, size - 1, &error);
    g_autoptr(LrPlan) plan =
        config ? lr_plan_new(config, &(LrPlanOptions){.check_only = true}, &error) : nullptr;
    g_assert((plan == nullptr) == (error != nullptr));
    return 0;
}
