# What `linerate validate` runs without a config.
system_configurations:
  name: Fleet validation
  description: The probe on host memory between pairs of nodes, then all_reduce on any GPUs.
mpi_args: --bind-to none
test_configurations:
  probe:
    binary: linerate-probe
    container: false
    timeout: 60
    tests:
      - {name: pairs}
  gpu:
    binary: all_reduce_perf
    num_ranks: 1
    num_gpus: 0
    timeout: 300
  gpu_node:
    extends: gpu
    tests:
      - {name: all_reduce, args: [-b, 1G, -e, 8G, -f, "2", -g, "1"]}
      - {name: gpu_links, binary: linerate-gpu-links, is_gtest: false, timeout: 600}
  # NVLink can limit a tree before the NICs do. A ring sends every byte through the NICs.
  gpu_ring:
    extends: gpu
    env_variables: {NCCL_ALGO: Ring, NCCL_NVLS_ENABLE: 0, NCCL_MNNVL_ENABLE: 0}
    tests:
      - {name: all_reduce, args: [-b, 1G, -e, 8G, -f, "2", -g, "1"]}
validation:
  stages:
    - {name: fabric, scope: fabric, config: probe}
    - {name: gpu-node, scope: node, config: gpu_node, gpus: true}
    - {name: gpu-pair, scope: rail, config: gpu_ring, gpus: true}
    - {name: gpu-group, scope: group, config: gpu_ring, gpus: true}
