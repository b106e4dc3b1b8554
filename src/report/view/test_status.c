#include "report/view/test_status.h"

bool lr_test_has_failure_of(const LrTest *test, LrFindingCategory category)
{
    LR_FOREACH (LrFinding, finding, test->findings)
        if (finding->severity == LR_SEVERITY_FAILURE && finding->category == category)
            return true;
    return false;
}

bool lr_test_has_crashed(const LrTest *test)
{
    return lr_test_has_failure_of(test, LR_CATEGORY_OTHER) ||
           lr_test_has_failure_of(test, LR_CATEGORY_SETUP) ||
           lr_test_has_failure_of(test, LR_CATEGORY_EXIT) ||
           lr_test_has_failure_of(test, LR_CATEGORY_LOG);
}
