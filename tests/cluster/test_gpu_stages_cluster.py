"""The built-in GPU stages under real Slurm and Apptainer, with stubs in the image."""

import pytest
from cluster import HostCluster
from container_image import build_minimal_image
from fake_fleet import get_non_passing_verdicts, list_faults
from gpu_logs import nvbandwidth_log
from harness import need, read_measurements, read_summary
from launch_config import write_script
from nccl_tests_stub import ALL_REDUCE_STUB
from sysroot import create_gpu_node, get_gpu_address

pytestmark = pytest.mark.cluster

# Each rank records its host. Rank 0 waits for all, and prints the table for those hosts.
GATHER_RANKS = r"""
ranks=$STUB_DIRECTORY/ranks-${PMIX_NAMESPACE:?}
echo "$HOSTNAME" >>"$ranks"
((PMIX_RANK == 0)) || exit 0
until (($(grep -c . "$ranks") == SLURM_NTASKS)); do sleep 0.02; done
slots=()
while read -r count host; do slots+=("$host:$count"); done < <(sort "$ranks" | uniq -c)
STUB_SLOTS=${slots[*]}
"""
SLOW_NIC = "on node3 && [[ $nic == mlx5_1:1 && $gpu == 1 ]] && busbw=20"


def build_gpu_image(path, nodes, fault):
    """The benchmarks are only in the image, at the paths of NVIDIA's images."""
    build_minimal_image(path)
    write_script(path / "usr/local/bin/all_reduce_perf_mpi", GATHER_RANKS + ALL_REDUCE_STUB % fault)
    write_script(path / "usr/local/bin/nvbandwidth", 'cat "/nvbandwidth-$HOSTNAME.log"')
    for node in nodes:
        log = nvbandwidth_log(None, [55.4, 55.4], host=node)
        for gpu in range(2):
            log = log.replace(f"0000:{0x18 + gpu:02x}:00", get_gpu_address(gpu)[:-2])
        (path / f"nvbandwidth-{node}.log").write_text(log)
    return path


def test_gpu_stages_run_in_a_container_under_slurm(tmp_path):
    need("apptainer")
    with HostCluster(4, slurm=True) as testbed:
        for node in testbed.nodes:
            sysroot = create_gpu_node(tmp_path / node, count=2)
            testbed.on(node, "ln", "-s", sysroot.path, "/run/sysroot")
        image = build_gpu_image(tmp_path / "image", testbed.nodes, SLOW_NIC)
        env = {"LINERATE_SYSROOT": "/run/sysroot", "STUB_DIRECTORY": tmp_path}
        # Root may lack a capability that Apptainer requests outside a user namespace.
        env |= {"APPTAINER_USERNS": 1, "APPTAINER_BIND": tmp_path}
        flags = ["--slurm", "--container", image, "--partners", 1, "-o", "out"]
        flags += ["--stages", "gpu-node,gpu-pair,gpu-group"]
        testbed.linerate("validate", *flags, cwd=tmp_path, env=env, status=1)
    summary = read_summary(tmp_path / "out")
    assert list_faults(summary) == [("nic", "node3 mlx5_1", "failed")]
    assert get_non_passing_verdicts(summary) == {"node3": "failed"}
    launches = (tmp_path / "launches").read_text().splitlines()
    assert launches[-1].split()[0] == "node1:2,node2:2,node4:2"
    link_rows = [row for row in read_measurements(tmp_path / "out") if row["source_device"]]
    assert len(link_rows) == 4 * 2
