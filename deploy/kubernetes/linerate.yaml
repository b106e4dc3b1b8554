# Measures the pod network between pairs of nodes with the built-in probe, which needs no GPU.
# examples/kubernetes.yaml tests GPUs and RDMA NICs, and can replace this file.
kubernetes:
  image: localhost/linerate:1 # the same as in kustomization.yaml
  ipc_lock: false
  keep_reports: 48
  selection:
    node_selector: "!node-role.kubernetes.io/control-plane"
    interval_minutes: 1380
    # With no target, nodes are compared with each other: one pair must be free of the slow node.
    min_nodes: 4

test_configurations:
  pod_network:
    binary: linerate-probe
    num_nodes: 2
    num_ranks: 2
    timeout: 120
    tests:
      - name: sendrecv
        args: [sendrecv, -b, 4M, -e, 4M, -n, "10000", --max-time, "1"]

validation:
  # The pod network has no known rate. To check one, set `hardware` and remove this line.
  relative: true
  stages:
    - {name: pair, scope: pair, config: pod_network}
