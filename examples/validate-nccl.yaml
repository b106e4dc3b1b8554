# Accepts a fleet of nodes with eight H100 GPUs and eight 400 Gb/s NICs, using nccl-tests:
#   NCCL_TESTS=/opt/nccl-tests/build linerate validate -c validate-nccl.yaml --slurm
# Set `hardware` and `rails` to what your nodes have. This file has never run on real GPUs.
system_configurations:
  name: Fleet acceptance with nccl-tests

hardware: {gpu: h100, nics: 8, nic_gbps: 400}

test_configurations:
  base:
    test_binary_dir: ${NCCL_TESTS:-/opt/nccl-tests/build}
    binary: all_reduce_perf
    num_gpus: 8
    timeout: 300

  one_node:
    extends: base
    num_nodes: 1
    num_ranks: 8
    tests:
      - {name: nvlink, command_args: -b 1G -e 8G -f 2 -g 1}

  # One rank on each node, and all its traffic through the one NIC. The GPU is the one that sits
  # next to that NIC, assumed here to have the same number.
  one_rail:
    extends: base
    num_nodes: 2
    num_ranks: 2
    tests:
      - {name: rail, command_args: -b 512M -e 2G -f 2 -g 1}

  # Left to choose, NCCL may use a tree on two nodes, which NVLink limits before the NICs do, so
  # that a weak NIC goes unseen. A ring sends every byte through them.
  ring:
    extends: base
    num_nodes: 2
    num_ranks: 16
    env_variables: {NCCL_ALGO: Ring, NCCL_NVLS_ENABLE: 0, NCCL_MNNVL_ENABLE: 0}
    tests:
      - {name: ring, command_args: -b 1G -e 8G -f 2 -g 1}

validation:
  stages:
    - {name: nvlink, scope: node, config: one_node}
    # Before the pairs, so that a weak NIC is named and not only its node.
    - name: rails
      scope: rail
      config: one_rail
      rails: [mlx5_0, mlx5_1, mlx5_2, mlx5_3, mlx5_4, mlx5_5, mlx5_6, mlx5_7]
      rail_env_variables:
        NCCL_IB_HCA: "={rail}"
        NCCL_MNNVL_ENABLE: 0
        CUDA_VISIBLE_DEVICES: "{index}"
    - {name: pairs, scope: pair, config: ring}
    - {name: fleet, scope: group, config: ring}
