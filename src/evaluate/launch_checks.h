// Compares a test's tables with the record of its launch.
#pragma once

#include "model/test.h"

void lr_check_launch(LrTest *test);
