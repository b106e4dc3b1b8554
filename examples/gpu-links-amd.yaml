# Every xGMI and PCIe link of AMD nodes, and the checks of an RVS config. See docs/gpu-links.md.
#   linerate validate -c examples/gpu-links-amd.yaml --hosts 'node[1-8]'
hardware: {gpu: mi300x}
test_configurations:
  links:
    is_gtest: false
    num_ranks: 1
    timeout: 900
    tests:
      - {name: p2p, binary: TransferBench, args: [p2p]}
      - {name: a2a, binary: TransferBench, args: [a2a]}
      - name: rvs
        binary: /opt/rocm/bin/rvs
        args: [-c, /opt/rocm/share/rocm-validation-suite/conf/MI300X/pebb_single.conf]
test_suites:
  - {name: links, config: links}
validation:
  stages:
    - {name: gpu-node, scope: node, config: links}
