// Findings of the stages that are derived from the inventory.
#pragma once

#include "model/finding.h"

LR_DEFINE_FINDING(gpu_benchmark_missing, INCONCLUSIVE, FLEET,
                  "Stage {stage} leaves {hosts} undecided: nccl-tests or rccl-tests could not be "
                  "located. Set NCCL_TESTS or RCCL_TESTS to its build directory, give --container "
                  "IMAGE, or skip the GPU stages with --stages.");
LR_DEFINE_FINDING(gpu_stage_not_started, INCONCLUSIVE, FLEET,
                  "Stage {stage} leaves {hosts} undecided. {reason}");
LR_DEFINE_FINDING(gpu_links_not_measured, NOT_EVALUATED, FLEET,
                  "Single GPU links were not measured on {hosts}: nvbandwidth, TransferBench and "
                  "rvs were not found.");
LR_DEFINE_FINDING(gpu_stages_skipped, NOT_EVALUATED, FLEET,
                  "No GPU was tested on {hosts}: the inventory lists none.");
LR_DEFINE_FINDING(gpu_stage_without_inventory, INCONCLUSIVE, FLEET,
                  "Stage {stage} leaves {hosts} undecided: without an inventory, their GPUs are "
                  "unknown. Correct the inventory's error, or skip the GPU stages with --stages.");
LR_DEFINE_FINDING(stated_gpus_not_found, INCONCLUSIVE, FLEET,
                  "Stage {stage} leaves {hosts} undecided: hardware states GPUs, and the inventory "
                  "lists none.");
LR_DEFINE_FINDING(gpu_stage_not_applicable, INCONCLUSIVE, FLEET,
                  "Stage {stage} leaves {hosts} undecided: the inventory lacks the GPUs or RDMA "
                  "ports that it needs, and no other stage substitutes for it.");
