// Turns the findings that name a GPU into faults, with the GPU's PCI address and serial number.
#pragma once

#include "model/report.h"

// In a validation, refines the fault of the node. Otherwise it creates report->fleet if needed.
void lr_add_gpu_faults(LrReport *report);
