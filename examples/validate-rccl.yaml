# Accepts a fleet of nodes with eight MI300X GPUs and eight 400 Gb/s NICs, using rccl-tests:
#   RCCL_TESTS=/opt/rccl-tests/build linerate validate -c validate-rccl.yaml --slurm
# Set `hardware` and `rails` to what your nodes have. This file has never run on real GPUs.
system_configurations:
  name: Fleet acceptance with rccl-tests

hardware: {gpu: mi300x, nics: 8, nic_gbps: 400}

test_configurations:
  # Evaluated by its exit status alone. Give it a script that exits with 1 when a module fails.
  health:
    is_gtest: false
    num_ranks: 1
    timeout: 1200
    tests:
      - {name: health, binary: /opt/site/check-gpus}

  base:
    test_binary_dir: ${RCCL_TESTS:-/opt/rccl-tests/build}
    binary: all_reduce_perf
    num_gpus: 8
    timeout: 300

  one_node:
    extends: base
    num_nodes: 1
    num_ranks: 8
    tests:
      - {name: xgmi, command_args: -b 1G -e 8G -f 2 -g 1}

  # One rank on each node, and all its traffic through the one NIC. The GPU is the one that sits
  # next to that NIC, assumed here to have the same number.
  one_rail:
    extends: base
    num_nodes: 2
    num_ranks: 2
    tests:
      - {name: rail, command_args: -b 512M -e 2G -f 2 -g 1}

  # Left to choose, RCCL may use a tree on two nodes, which xGMI limits before the NICs do, so that
  # a weak NIC goes unseen. A ring sends every byte through them.
  ring:
    extends: base
    num_nodes: 2
    num_ranks: 16
    env_variables: {NCCL_ALGO: Ring}
    tests:
      - {name: ring, command_args: -b 1G -e 8G -f 2 -g 1}

validation:
  stages:
    - {name: health, scope: node, config: health, enabled: false}
    - {name: xgmi, scope: node, config: one_node}
    # Before the pairs, so that a weak NIC is named and not only its node.
    - name: rails
      scope: rail
      config: one_rail
      rails: [rdma0, rdma1, rdma2, rdma3, rdma4, rdma5, rdma6, rdma7]
      rail_env_variables:
        NCCL_IB_HCA: "={rail}"
        HIP_VISIBLE_DEVICES: "{index}"
    - {name: pairs, scope: pair, config: ring}
    - {name: fleet, scope: group, config: ring}
