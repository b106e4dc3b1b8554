# Every NVLink and PCIe link of NVIDIA nodes, and DCGM's own checks. See docs/gpu-links.md.
#   linerate validate -c examples/gpu-links-nvidia.yaml --hosts 'node[1-8]'
test_configurations:
  links:
    is_gtest: false
    num_ranks: 1
    timeout: 600
    tests:
      - name: nvbandwidth
        binary: nvbandwidth
        args:
          - --testcase
          - host_to_device_memcpy_ce
          - device_to_host_memcpy_ce
          - device_to_device_memcpy_write_ce
      - {name: dcgm, binary: dcgmi, args: [diag, -r, "1", -j]}
test_suites:
  - {name: links, config: links}
validation:
  stages:
    - {name: gpu-node, scope: node, config: links}
