// The log signatures. docs/signatures.md lists them for users.
#include "model/log/signature.h"

#define SIGNATURE(code_text, role_name, location_name, literal_text)                               \
    .code = (code_text), .role = LR_SIGNATURE_##role_name,                                         \
    .location = LR_LOCATION_##location_name, .literal = (literal_text)

// NCCL's completion error in its forms from 2.8 to 2.32. The peer is a socket address, and the HCA
// is the local one.
#define COMPLETION(status)                                                                         \
    "Got completion (?:from peer (?<peer>[^<\\s]+)\\S* )?with (?:error |status=(?:\\w+\\()?)"      \
    "(?<status>" status ")\\b(?:.* hca (?<device>\\S+))?"

#define CHECK_ACS                                                                                  \
    "confirm with NCCL_NET_GDR_LEVEL=0; then disable PCIe ACS (SrcValid+ in `lspci -vvv`) and "    \
    "check the IOMMU mode"
#define CHECK_PATH                                                                                 \
    "run ib_write_bw between the two NICs with the job's GID index and traffic class; if that "    \
    "works, raise NCCL_IB_TIMEOUT"
#define CHECK_EFA "run `fi_info -p efa` inside the container, and pass all EFA devices to it"
#define COMPARE_LIBRARIES "compare `ldd` of the benchmark on every host, and export LD_LIBRARY_PATH"

const LrLogSignature lr_log_signatures[] = {
    // GPUs and NVLink
    {SIGNATURE("uncorrectable_ecc_error", DEFECT, NODE, "uncorrectable ECC error encountered"),
     .cause = "a GPU[ on {reporter}] had an uncorrectable ECC error",
     .action = "check `nvidia-smi -q -d ECC,ROW_REMAPPER` and reset the GPU; replace it if the "
               "error recurs"},
    {SIGNATURE("uncorrectable_nvlink_error", DEFECT, NODE, "uncorrectable NVLink error detected"),
     .cause = "a GPU[ on {reporter}] had an uncorrectable NVLink error",
     .action = "check `nvidia-smi nvlink -e` and the Xid messages in dmesg"},
    {SIGNATURE("nvlink_degraded", DEFECT, NODE, "reports DEGRADED_BANDWIDTH"),
     .pattern = "busId (?<detail>\\w+)",
     .cause = "the NVLink fabric of a GPU[ on {reporter}] (bus ID {detail}) has degraded bandwidth",
     .action = "check the Fabric section of `nvidia-smi -q`, and `nvidia-smi nvlink -s`"},
    {SIGNATURE("nvlink_p2p_disabled", DEFECT, NODE,
               "P2P is disabled between NVLINK connected GPUs"),
     .pattern = "GPUs (?<detail>\\d+ and \\d+)",
     .cause = "the driver denies peer access between the NVLink GPUs {detail}[ on {reporter}]",
     .action =
         "check `nvidia-smi nvlink -s`, `nvidia-smi topo -p2p n` and the Xid messages in dmesg"},
    {SIGNATURE("fabric_manager_not_running", ERROR, NODE, "system not yet initialized"),
     .cause = "CUDA cannot start[ on {reporter}] (error 802), as Fabric Manager is not running",
     .action = "enable and start nvidia-fabricmanager, in the driver's version"},
    {SIGNATURE("nvls_setup_failed", ERROR, NODE, "Failed to bind NVLink SHARP"),
     .cause = "NVLS setup failed[ on {reporter}], typically because Fabric Manager was restarted "
              "without a GPU reset",
     .action = "confirm with NCCL_NVLS_ENABLE=0, then reset the GPUs or reboot"},
    {SIGNATURE("nvls_setup_failed", ERROR, NODE, "nvls.cc:"), .pattern = "nvls\\.cc:.*Cuda failure",
     .cause = "NVLS setup failed[ on {reporter}], typically because Fabric Manager was restarted "
              "without a GPU reset",
     .action = "confirm with NCCL_NVLS_ENABLE=0, then reset the GPUs or reboot"},
    {SIGNATURE("imex_not_working", ERROR, SETUP, "is available but not working on this system"),
     .cause = "multi-node NVLink is available but IMEX does not work[ on {reporter}]",
     .action = "give the job an IMEX channel (/dev/nvidia-caps-imex-channels) and check "
               "`nvidia-imex-ctl -N`"},
    {SIGNATURE("ranks_share_gpu", ERROR, SETUP, "Duplicate GPU detected"),
     .cause = "two ranks use the same GPU[ on {reporter}]",
     .action = "check the ranks per node, -g, the GPU binding and CUDA_VISIBLE_DEVICES"},
    {SIGNATURE("ranks_share_gpu", ERROR, SETUP, "Multiple Ranks are using the same GPU"),
     .cause = "two ranks use the same GPU[ on {reporter}]",
     .action = "check the ranks per node, -g, the GPU binding and CUDA_VISIBLE_DEVICES"},
    {SIGNATURE("too_few_gpus", ERROR, UNKNOWN, "Invalid number of GPUs: "),
     .pattern = "GPUs: (?<detail>\\d+ requested but only \\d+)",
     .cause = "the ranks need more GPUs than are visible ({detail} found)",
     .action = "compare the ranks per node and -g with `nvidia-smi -L` and CUDA_VISIBLE_DEVICES on "
               "each host"},
    {SIGNATURE("no_gpu_visible", ERROR, NODE, "-capable device is detected"),
     .cause = "no GPU is visible[ on {reporter}]",
     .action = "check the driver, the container's devices and CUDA_VISIBLE_DEVICES"},
    {SIGNATURE("gpu_unavailable", ERROR, NODE, "-capable device(s) is/are busy or unavailable"),
     .cause = "a GPU[ on {reporter}] is in exclusive use by another process, or needs a reset",
     .action =
         "check the processes and the compute mode in `nvidia-smi`, and the Xid messages in dmesg"},
    {SIGNATURE("driver_too_old", ERROR, SETUP, "CUDA driver version is insufficient"),
     .cause = "the driver[ on {reporter}] is missing or older than the benchmark's CUDA runtime",
     .action = "upgrade the driver, or build the benchmark with an older CUDA"},

    // RDMA errors
    {SIGNATURE("rdma_local_protection_error", ERROR, NODE, "Got completion "),
     .pattern = COMPLETION("4"),
     .cause = "the NIC[ on {reporter}][ {device}] could not access GPU memory (status {status}: "
              "{status_name})[; its peer {peer} is not at fault]",
     .action = CHECK_ACS},
    {SIGNATURE("rdma_retry_exceeded", ERROR, FABRIC, "Got completion "),
     .pattern = COMPLETION("12"),
     .cause = "the NIC[ on {reporter}][ {device}] got no acknowledgement[ from {peer}] (status "
              "{status}: {status_name})",
     .action = CHECK_PATH},
    {SIGNATURE("rdma_request_flushed", CONSEQUENCE, UNKNOWN, "Got completion "),
     .pattern = COMPLETION("5"),
     .cause = "a queue pair[ on {reporter}][ {device}] was already in the error state (status "
              "{status}: {status_name})",
     .action = "look for an earlier error on another rank; if there is none, run ib_write_bw "
               "between the NICs of one node"},
    {SIGNATURE("rdma_remote_error", SYMPTOM, PEER, "Got completion "),
     .pattern = COMPLETION("9|10|11|13"),
     .cause = "the peer[ {peer}] rejected a request from the NIC[ on {reporter}][ {device}] "
              "(status {status}: {status_name})",
     .action = "read the peer's earliest error, and check its dmesg and PCIe ACS"},
    {SIGNATURE("rdma_completion_error", ERROR, UNKNOWN, "Got completion "),
     .pattern = COMPLETION("[1-9]\\d?"),
     .cause = "a request of the NIC[ on {reporter}][ {device}] failed with status {status}[ "
              "({status_name})]",
     .action = "check dmesg and the NIC's error counters, then run ib_write_bw on it"},
    {SIGNATURE("rdma_local_protection_error", ERROR, NODE, "Failed status"),
     .pattern = "Failed status(?: |-.*\\()(?<status>4)\\b.*syndrom (?<detail>\\w+)",
     .cause =
         "the NIC could not access the buffer (status {status}: {status_name}; syndrome {detail})",
     .action = "run again in host memory; if that works, disable PCIe ACS (SrcValid+ in `lspci "
               "-vvv`) and check the IOMMU mode"},
    {SIGNATURE("rdma_retry_exceeded", ERROR, FABRIC, "Failed status"),
     .pattern = "Failed status(?: |-.*\\()(?<status>12)\\b.*syndrom (?<detail>\\w+)",
     .cause =
         "the peer sent no acknowledgement (status {status}: {status_name}; syndrome {detail})",
     .action =
         "check that both ports are active and routed, and compare the GID index with `show_gids`"},
    {SIGNATURE("rdma_completion_error", SYMPTOM, UNKNOWN, "Failed status"),
     .pattern = "Failed status(?: |-.*\\()(?<status>\\d\\d?)\\b.*syndrom (?<detail>\\w+)",
     .cause = "a request failed with status {status}[ ({status_name})] and syndrome {detail}",
     .action = "read the other side's output, and check dmesg on both hosts"},
    {SIGNATURE("rdma_retry_exceeded", ERROR, FABRIC, "Transport retry count exceeded"),
     .pattern = "exceeded on (?<device>[^\\s:]+)",
     .cause = "the NIC[ on {reporter}][ {device}] got no acknowledgement (transport retry count "
              "exceeded)",
     .action = "run ib_write_bw between the two NICs with the job's GID index and traffic class"},
    {SIGNATURE("rdma_local_protection_error", ERROR, NODE, "Local protection"),
     .pattern = "Local protection(?: error)? on (?<device>[^\\s:]+)",
     .cause =
         "the NIC[ on {reporter}][ {device}] could not access the buffer (local protection error)",
     .action = "disable PCIe ACS (SrcValid+ in `lspci -vvv`) and check the IOMMU mode"},
    {SIGNATURE("queue_pair_no_route", ERROR, FABRIC, "Call to ibv_modify_qp failed"),
     .pattern = "Connection timed out(?:.* on dev (?<device>[^\\s:]+))?",
     .cause = "a queue pair[ on {reporter}][ {device}] found no route to its peer",
     .action = "if the rails are not connected to each other, set NCCL_CROSS_NIC=0; else check the "
               "routes between the NICs"},
    {SIGNATURE("queue_pair_invalid_gid", ERROR, SETUP, "Call to ibv_modify_qp failed"),
     .pattern =
         "(?:Invalid argument|No such device|No data available)(?:.* on dev (?<device>[^\\s:]+))?",
     .cause = "a queue pair[ on {reporter}][ {device}] could not connect, typically because of a "
              "wrong GID index",
     .action = "unset NCCL_IB_GID_INDEX, or compare it with `show_gids`",
     .variables = "NCCL_IB_GID_INDEX"},
    {SIGNATURE("queue_pair_failed", SYMPTOM, FABRIC, "Call to ibv_modify_qp failed"),
     .pattern = "failed with (?<detail>[^,]+)(?:.* on dev (?<device>[^\\s:]+))?",
     .cause = "a queue pair[ on {reporter}][ {device}] could not connect ({detail})",
     .action = "check the port with ibstat, and its GIDs with `show_gids`"},
    {SIGNATURE("memlock_limit", ERROR, SETUP, "Call to ibv_"),
     .pattern = "ibv_(?:reg_\\w+|create_cq|create_qp) failed.*Cannot allocate memory",
     .cause = "the process[ on {reporter}] could not pin memory, typically because of the "
              "locked-memory limit",
     .action = "print `ulimit -l` inside the job, and make it unlimited"},
    {SIGNATURE("memlock_limit", ERROR, SETUP, "Please set max locked memory"),
     .cause = "the process[ on {reporter}] could not pin memory, typically because of the "
              "locked-memory limit",
     .action = "print `ulimit -l` inside the job, and make it unlimited"},
    {SIGNATURE("nic_fatal_event", ERROR, NODE, "async fatal event: "),
     .pattern = "(?<device>[^\\s:]+):\\d+ async fatal event: (?<detail>.*)",
     .cause = "the NIC[ on {reporter}][ {device}] reported a fatal event ({detail})",
     .action = "check dmesg and the NIC's firmware"},
    {SIGNATURE("port_error_event", DEFECT, NODE, "async event"),
     .pattern = "(?:(?<device>[^\\s:]+):\\d+ )?Got (?:non-fatal )?async event ?: port error",
     .cause = "a port[ on {reporter}][ {device}] went down during the run",
     .action = "check dmesg, the port's error counters, the cable and the switch port"},
    {SIGNATURE("link_layer_mismatch", ERROR, SETUP, "device is incompatible with the local"),
     .pattern = "local \\[\\d+\\](?<device>[^\\s:]+)",
     .cause = "NCCL paired InfiniBand and RoCE ports[ on {reporter}][ {device}]",
     .action = "list only the compute NICs in NCCL_IB_HCA", .variables = "NCCL_IB_HCA"},

    // Sockets, containers and launch
    {SIGNATURE("connection_refused", CONSEQUENCE, PEER, "onnect to "),
     .pattern = "NCCL WARN .*[Cc]onnect to (?<peer>[^<\\s]+)<\\d+> (?:failed ?:|returned) "
                "Connection refused",
     .cause = "{peer} refused a connection[ from {reporter}], typically because its rank had ended",
     .action = "read that host's earliest error; if there is none, check NCCL_SOCKET_IFNAME and "
               "the firewall"},
    {SIGNATURE("bootstrap_connect_failed", ERROR, FABRIC, "onnect to "),
     .pattern = "NCCL WARN .*[Cc]onnect to (?<peer>[^<\\s]+)<\\d+> (?:failed ?:|returned) "
                "(?<detail>[^,]+)",
     .cause = "the connection[ from {reporter}] to {peer} failed ({detail}), so NCCL chose an "
              "interface that the peer cannot reach, or a firewall blocks it",
     .action = "set NCCL_SOCKET_IFNAME to an interface that every host has",
     .variables = "NCCL_SOCKET_IFNAME"},
    {SIGNATURE("no_socket_interface", ERROR, SETUP, "no socket interface found"),
     .cause = "NCCL found no interface for its bootstrap[ on {reporter}]",
     .action = "set NCCL_SOCKET_IFNAME to an interface that every host has",
     .variables = "NCCL_SOCKET_IFNAME"},
    {SIGNATURE("peer_closed_connection", CONSEQUENCE, PEER, "Connection closed by remote peer"),
     .pattern = "remote peer(?: (?<peer>[^<\\s]+))?",
     .cause = "the peer[ {peer}] closed its connection, typically because it failed first",
     .action = "read that host's earliest error, and look for an out-of-memory kill"},
    {SIGNATURE("shared_memory_too_small", ERROR, SETUP, "Error: failed to extend /dev/shm"),
     .cause = "/dev/shm is too small[ on {reporter}]",
     .action = "raise the container's --shm-size to 1g, or mount a memory-backed volume there"},
    {SIGNATURE("shared_memory_too_small", ERROR, SETUP, "posix_fallocate failed"),
     .pattern = "No space left", .cause = "/dev/shm is too small[ on {reporter}]",
     .action = "raise the container's --shm-size to 1g, or mount a memory-backed volume there"},
    {SIGNATURE("shared_memory_failed", SYMPTOM, SETUP, " shared memory segment "),
     .pattern = "NCCL WARN Error while",
     .cause = "NCCL could not use a shared memory segment[ on {reporter}]",
     .action = "check the size of /dev/shm (--shm-size), and that the ranks of a node share it"},
    {SIGNATURE("nccl_version_mismatch", ERROR, SETUP, "Mismatched NCCL version detected"),
     .pattern = "detected ?: (?<detail>.*)",
     .cause = "the ranks run different NCCL versions ({detail})", .action = COMPARE_LIBRARIES},
    {SIGNATURE("bootstrap_protocol_error", SYMPTOM, UNKNOWN, "socketFinalizeAccept: wrong type"),
     .cause = "a rank[ on {reporter}] received an unexpected bootstrap message, as it does when "
              "NCCL versions differ",
     .action = COMPARE_LIBRARIES},
    {SIGNATURE("bootstrap_protocol_error", SYMPTOM, UNKNOWN, "Message truncated : received"),
     .cause = "a rank[ on {reporter}] received an unexpected bootstrap message, as it does when "
              "NCCL versions differ",
     .action = COMPARE_LIBRARIES},
    {SIGNATURE("out_of_memory_kill", ERROR, SETUP, "error: Detected "),
     .pattern = "Detected \\d+ oom.kill", .cause = "the job exceeded its host memory limit",
     .action = "request more memory (--mem=0), or reduce the message size"},
    {SIGNATURE("file_system_error", ERROR, SETUP, ": Stale file handle"),
     .pattern = "(?<detail>/[^\\s:'\\\"]*['\\\"]?: Stale file handle)",
     .cause = "a file system failed ({detail})",
     .action = "check the shared file system, and run the test again"},
    {SIGNATURE("file_system_error", ERROR, SETUP, ": Transport endpoint is not connected"),
     .pattern = "(?<detail>/[^\\s:'\\\"]*['\\\"]?: Transport endpoint is not connected)",
     .cause = "a file system failed ({detail})",
     .action = "check the shared file system, and run the test again"},
    {SIGNATURE("file_system_error", ERROR, SETUP, ": Disk quota exceeded"),
     .pattern = "(?<detail>/[^\\s:'\\\"]*['\\\"]?: Disk quota exceeded)",
     .cause = "a file system failed ({detail})",
     .action = "check the shared file system, and run the test again"},
    {SIGNATURE("ssh_failed", ERROR, SETUP, "kex_exchange_identification: "),
     .cause = "sshd closed the connection before the login, as it does above MaxStartups",
     .action = "lower --jobs, or raise MaxStartups in sshd_config"},
    {SIGNATURE("ssh_failed", ERROR, SETUP, "Permission denied (publickey"),
     .cause = "ssh could not log in",
     .action =
         "check that the key is authorized on every node, and that the home directory is mounted"},
    {SIGNATURE("ssh_unreachable", SYMPTOM, PEER, "ssh: connect to host "),
     .pattern = "connect to host (?<peer>\\S+) port \\d+: (?<detail>[\\w ]+)",
     .cause = "ssh could not connect[ to {peer}] ({detail})",
     .action = "check that the host is up and that sshd is running"},
    {SIGNATURE("image_pull_failed", ERROR, SETUP, "failed to import docker image"),
     .cause = "the container image could not be imported",
     .action = "check the image's name, the credentials and the registry's rate limit"},
    {SIGNATURE("run_timed_out", SYMPTOM, UNKNOWN, "Test timeout ("),
     .cause = "a collective hung[ on {reporter}]",
     .action = "within a node, confirm with NCCL_P2P_DISABLE=1 and check PCIe ACS and the IOMMU; "
               "between nodes, run again with NCCL_DEBUG=INFO"},

    // RCCL
    {SIGNATURE("scratch_reclaim_enabled", ERROR, SETUP, "HSA_NO_SCRATCH_RECLAIM=1 must be set"),
     .cause = "this HIP runtime and GPU firmware need HSA_NO_SCRATCH_RECLAIM=1",
     .action = "export it to every rank"},
    {SIGNATURE("numa_balancing_enabled", ADVICE, NODE, "NUMA auto balancing enabled"),
     .cause = "automatic NUMA balancing is enabled[ on {reporter}]",
     .action = "run `sysctl kernel.numa_balancing=0`"},
    {SIGNATURE("iommu_not_passthrough", ADVICE, NODE, "Missing \"iommu=pt\""),
     .cause = "the kernel command line[ on {reporter}] lacks iommu=pt",
     .action = "add it and reboot"},

    // aws-ofi-nccl
    {SIGNATURE("efa_traffic_dropped", ERROR, FABRIC, "completed with error"),
     .pattern = "Request .*completed with error.*err: 113\\b",
     .cause =
         "EFA packets[ from {reporter}] are dropped (error 113), typically by a security group",
     .action = "allow all traffic to and from the security group itself"},
    {SIGNATURE("efa_registration_failed", ERROR, SETUP, "Unable to register memory (type = 2)"),
     .cause = "Libfabric cannot register GPU memory[ on {reporter}]",
     .action = "upgrade to EFA installer 1.29 or later, or set FI_EFA_SET_CUDA_SYNC_MEMOPS=0"},
    {SIGNATURE("ofi_plugin_failed", SLOWDOWN, SETUP, "No eligible providers were found"),
     .cause = "aws-ofi-nccl did not start[ on {reporter}]", .action = CHECK_EFA,
     .scope = LR_APPLIES_BETWEEN_NODES, .unless = "rdma_network_in_use"},
    {SIGNATURE("ofi_plugin_failed", SLOWDOWN, SETUP, "aws-ofi-nccl initialization failed"),
     .cause = "aws-ofi-nccl did not start[ on {reporter}]", .action = CHECK_EFA,
     .scope = LR_APPLIES_BETWEEN_NODES, .unless = "rdma_network_in_use"},
    {SIGNATURE("ofi_plugin_failed", SLOWDOWN, SETUP, "Only EFA provider is supported"),
     .cause = "aws-ofi-nccl did not start[ on {reporter}]", .action = CHECK_EFA,
     .scope = LR_APPLIES_BETWEEN_NODES, .unless = "rdma_network_in_use"},
    {SIGNATURE("ofi_provider_not_rdma", SLOWDOWN, SETUP, "NET/OFI Selected "),
     .pattern = "[Pp]rovider is (?<detail>tcp|sockets|udp)",
     .cause = "Libfabric uses the {detail} provider[ on {reporter}]", .action = CHECK_EFA,
     .scope = LR_APPLIES_BETWEEN_NODES},

    // UCX
    {SIGNATURE("ucx_device_unavailable", SYMPTOM, SETUP,
               " not available, please use one or more of"),
     .pattern = "UCX +\\w+ +(?<detail>.*) (?:is|are) not available",
     .cause = "UCX has no {detail}[ on {reporter}]",
     .action = "compare UCX_NET_DEVICES and UCX_TLS with `ucx_info -d`"},
    {SIGNATURE("ucx_no_transport", ERROR, SETUP, " transport to "),
     .pattern = "UCX +ERROR +no .* transport to ",
     .cause = "UCX found no transport to a peer[ on {reporter}]",
     .action = "compare UCX_NET_DEVICES and UCX_TLS with `ucx_info -d` on both hosts"},

    // Slow paths
    {SIGNATURE("socket_fallback", SLOWDOWN, SETUP, "Using network Socket"),
     .cause = "NCCL uses TCP sockets instead of RDMA[ on {reporter}][, since it could not load "
              "{related}]",
     .action = "run ibv_devinfo inside the job, and check rdma-core, /dev/infiniband, "
               "NCCL_IB_DISABLE and NCCL_IB_HCA",
     .scope = LR_APPLIES_BETWEEN_NODES, .related = "verbs_library_missing",
     .variables = "NCCL_IB_DISABLE NCCL_IB_HCA NCCL_NET"},
    {SIGNATURE("rdma_network_in_use", CONTEXT, UNKNOWN, "Using network ")},
    {SIGNATURE("verbs_library_missing", CONTEXT, SETUP, "libibverbs.so"),
     .pattern = "(?:Failed to|Could not) open (?<detail>libibverbs\\.so)"},
    {SIGNATURE("gpudirect_in_use", CONTEXT, UNKNOWN, "/GDRDMA")},
    {SIGNATURE("gpu_far_from_nic", SLOWDOWN, SETUP, "GPU Direct RDMA Disabled for GPU"),
     .pattern = "\\((?<detail>distance \\d+ > \\d+)",
     .cause =
         "GPUDirect RDMA is disabled[ on {reporter}], as GPU and NIC are too far apart ({detail})",
     .action = "compare `nvidia-smi topo -m` with NCCL_NET_GDR_LEVEL; a virtual machine may need "
               "NCCL_TOPO_FILE",
     .scope = LR_APPLIES_TO_GPUDIRECT_GPUS, .unless = "gpudirect_in_use socket_fallback",
     .variables = "NCCL_NET_GDR_LEVEL NCCL_DMABUF_ENABLE"},
    {SIGNATURE("gpudirect_disabled_for_nic", CONTEXT, NODE, "GPU Direct RDMA Disabled for HCA"),
     .pattern = "HCA \\d+ '(?<device>[^']+)"},
    {SIGNATURE("gpudirect_disabled", SLOWDOWN, NODE, " via NET/"), .pattern = "via NET/(?!Socket)",
     .cause = "GPUDirect RDMA is disabled[ on {reporter}][ ({device})], so data passes through "
              "host memory",
     .action = "load nvidia-peermem or enable DMA-BUF, and check NCCL_NET_GDR_LEVEL",
     .scope = LR_APPLIES_TO_GPUDIRECT_GPUS, .unless = "gpudirect_in_use socket_fallback",
     .variables = "NCCL_NET_GDR_LEVEL NCCL_DMABUF_ENABLE", .related = "gpudirect_disabled_for_nic"},
    {SIGNATURE("gpudirect_disabled", SLOWDOWN, NODE, "Connected all rings"), .pattern = "GDR 0",
     .cause = "GPUDirect RDMA is disabled[ on {reporter}][ ({device})], so data passes through "
              "host memory",
     .action = "load nvidia-peermem or enable DMA-BUF, and check NCCL_NET_GDR_LEVEL",
     .scope = LR_APPLIES_TO_GPUDIRECT_GPUS, .unless = "gpudirect_in_use socket_fallback",
     .variables = "NCCL_NET_GDR_LEVEL NCCL_DMABUF_ENABLE", .related = "gpudirect_disabled_for_nic"},
    {SIGNATURE("shared_memory_transport", SLOWDOWN, SETUP, " via SHM/"),
     .cause = "the GPUs[ on {reporter}] are connected through shared memory (SHM) instead of "
              "peer-to-peer",
     .action = "unset NCCL_P2P_DISABLE and NCCL_P2P_LEVEL, also in nccl.conf; else check "
               "`nvidia-smi topo -p2p n`",
     .scope = LR_APPLIES_TO_LINKED_GPUS, .variables = "NCCL_P2P_DISABLE NCCL_P2P_LEVEL"},
    {SIGNATURE("link_speed_changed", SLOWDOWN, NODE, "speed change detected: "),
     .pattern = "(?<device>[^\\s:]+):\\d+ speed change detected: (?<detail>.*)",
     .cause = "the link rate[ on {reporter}][ {device}] changed during the run ({detail})",
     .action = "check ibstat, the cable and the switch port"},

    // NCCL's diagnostics (NCCL_RUN_DIAGNOSTICS=1) and hints. Rank 0 prints the former for all
    // hosts.
    {SIGNATURE("p2p_verification_failed", DEFECT, UNKNOWN, "p2p: only "),
     .pattern = "NCCL DIAG .*only (?<detail>\\d+/\\d+)",
     .cause = "only {detail} GPU-to-GPU peer accesses passed NCCL's verification",
     .action = "run again with NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=DIAG to see the GPUs"},
    {SIGNATURE("nccl_diagnostic_slow_rank", SLOWDOWN, UNKNOWN, "% off median"),
     .pattern = "net bw: (?<detail>.* Gbit/s, .* Gbit/s)",
     .cause = "NCCL's diagnostics found an outlier: {detail}",
     .action = "run `linerate inventory` on that host"},
    {SIGNATURE("nccl_diagnostic_inactive_nvlink", SLOWDOWN, UNKNOWN, "NVLink: inactive link"),
     .pattern = "on (?<detail>rank.*?) across",
     .cause = "NCCL's diagnostics found inactive NVLinks on {detail}",
     .action = "check `nvidia-smi nvlink -s` there"},
    {SIGNATURE("nccl_diagnostic", ADVICE, UNKNOWN, "NCCL DIAG [INFO]"),
     .pattern = "\\[INFO\\] +(?<detail>.*(?:mismatch|differ|inconsistent|uncorrected volatile "
                "errors on|threshold|Xid \\d+ detected).*)",
     .cause = "NCCL's diagnostics reported: {detail}",
     .action = "run `linerate inventory` on the hosts to compare them"},
    {SIGNATURE(LR_SIGNATURE_HINT, CONTEXT, UNKNOWN, "NCCL INFO HINT: "),
     .pattern = "HINT: (?<detail>.*)"},
    {},
};
