# nccl-tests on all NVIDIA GPUs of the local host. Build nccl-tests with MPI=1.
#   NCCL_TESTS_DIR=~/nccl-tests linerate run -c examples/nvidia-node.yaml
system_configurations:
  name: One node of NVIDIA GPUs

paths:
  test_binary_dir: ${NCCL_TESTS_DIR:-/opt/nccl-tests}/build

# Targets follow from the hardware. Name your model here.
hardware:
  gpu: h100

test_configurations:
  collectives:
    num_ranks: auto # one for each GPU
    timeout: 600
    command_args: -b 8 -e 8G -f 2 -g 1
    tests:
      - {name: all_reduce, binary: all_reduce_perf}
      - {name: all_gather, binary: all_gather_perf}
      - {name: reduce_scatter, binary: reduce_scatter_perf}
      - {name: alltoall, binary: alltoall_perf}

test_suites:
  - config: collectives
