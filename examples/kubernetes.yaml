# Validates the idle nodes of a Kubernetes cluster with eight MI300X GPUs and eight NICs each:
#   linerate validate --kubernetes -c kubernetes.yaml
# Set the images, `hardware`, `resources` and `networks` to what you have. This file has never run on
# real GPUs.
system_configurations:
  name: Periodic validation on Kubernetes

hardware: {gpu: mi300x, nics: 8, nic_gbps: 400}

kubernetes:
  image: example.com/rccl-tests:1 # with Open MPI, bash, ssh and sshd
  keep_reports: 48
  selection:
    node_selector: feature.node.kubernetes.io/amd-gpu=true
    interval_minutes: 1380

test_configurations:
  # AMD's test runner is its image's entry point, and is evaluated by its exit status.
  stress:
    num_gpus: 8
    timeout: 1500
    env_variables: {TEST_TRIGGER: MANUAL}
    kubernetes:
      image: rocm/test-runner:v1.4.0
      entrypoint: true
      privileged: true
      files:
        /etc/test-runner/config.json:
          TestConfig:
            GPU_HEALTH_CHECK:
              TestLocationTrigger:
                global:
                  TestParameters:
                    MANUAL:
                      TestCases:
                        - {Framework: RVS, Recipe: gst_single, Iterations: 1, TimeoutSeconds: 1200}
      pod_template:
        spec:
          serviceAccountName: test-runner # it reads nodes and writes Events
          containers:
            - env:
                - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
                - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
                - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
                - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
    tests:
      - {name: rvs}

  # A ring sends every byte through the NICs, so that a weak one shows.
  ring:
    binary: /opt/rccl-tests/build/all_reduce_perf
    num_nodes: 2
    num_ranks: 16
    num_gpus: 8
    timeout: 300
    env_variables: {NCCL_ALGO: Ring, NCCL_SOCKET_IFNAME: eth0}
    mpi_args: --mca btl_tcp_if_include eth0
    kubernetes:
      resources: {amd.com/nic: 8}
      networks: {amd-host-device-nad: 8}
    tests:
      - {name: ring, command_args: -b 1G -e 8G -f 2 -g 1}

validation:
  stages:
    - {name: gpu, scope: node, config: stress}
    - {name: pairs, scope: pair, config: ring}
    - {name: fleet, scope: group, config: ring}
