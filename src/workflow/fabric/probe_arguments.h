// The command line of `linerate-probe pairs` for one launch of a fabric stage.
#pragma once

#include "isolation/fabric/search.h"

GStrv lr_probe_arguments_build(const LrFabricSearch *search, const LrLaunchPlan *plan);
guint lr_probe_count_rounds(const LrFabricSearch *search, const LrLaunchPlan *plan);
