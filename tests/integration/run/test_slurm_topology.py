"""Block topologies and topology.yaml, against stubs of Slurm 23.11 to 25.11."""

import os

import pytest
from launch_config import first_test, write_config, write_script
from nccl_log import nccl_log
from run_command import read_journal

# Only the partition's own topology has blocks, and n7 is in none of them.
SCONTROL = """case "$*" in
--version) echo "slurm $VERSION";;
*'show partition'*) echo 'PartitionName=gpu Default=YES ExclusiveTopo=NO Topology=racks';;
'show topology racks') echo 'BlockName=rack1 BlockIndex=0 Nodes=n[1-3] BlockSize=3
BlockName=rack2 BlockIndex=1 Nodes=n[4-6] BlockSize=3
AggregatedBlock=rack[1-2] BlockIndex=2 Nodes=n[1-6] BlockSize=6';;
'show topology') echo 'SwitchName=leaf Level=0 Nodes=n[1-7]';;
esac"""
SINFO = "for n in 1 2 3 4 5 6 7; do echo n$n idle gpu* none; done"
RECORD_ARGUMENTS = '[ "$1" = --mpi=list ] || echo "$@" >"$0.arguments"'
TOPOLOGY_YAML = """---
- topology: flat
  flat: true
- topology: tree
  cluster_default: {tree_is_default}
  tree:
    switches:
      - {{switch: spine, children: "leaf[1-2]"}}
      - switch: leaf1
        nodes: n[1-3]
      - switch: leaf2
        nodes: n4
- topology: racks
  cluster_default: true
  block:
    block_sizes: [2]
    blocks:
      - block: rack1
        nodes: n[1-2]
      - block: rack2
        nodes: n[3-4]
"""


@pytest.fixture
def slurm(tmp_path):
    """Returns the environment for a Slurm version."""
    stubs = {"scontrol": SCONTROL, "sinfo": SINFO, "squeue": "", "scancel": ""}
    stubs |= {"srun": RECORD_ARGUMENTS, "salloc": RECORD_ARGUMENTS}
    for name, script in stubs.items():
        write_script(tmp_path / "bin" / name, script)
    return lambda version: {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "VERSION": version}


def read_options(path, *prefixes):
    return " ".join(each for each in path.read_text().split() if each.startswith(prefixes))


@pytest.mark.parametrize(
    ("version", "hosts", "expected"),
    [
        ("25.11.2", "n[3-4]", "--nodes=2 --segment=1 --exclude=n[1-2,5-6]"),
        ("24.05.8", "n[1-7]", "--nodes=6 --segment=1"),
        ("25.11.2", "n[4-5]", "--nodes=2 --nodelist=n[4-5]"),
        ("23.11.11", "n[3-4]", "--nodes=2 --nodelist=n[3-4]"),
    ],
)
def test_salloc_spans_blocks_without_nodelist(linerate, tmp_path, slurm, version, hosts, expected):
    # The stub grants nothing, which ends the command.
    linerate("validate", "--slurm", "--hosts", hosts, env=slurm(version), status=2)
    prefixes = ("--nodes", "--nodelist", "--segment", "--exclude")
    assert read_options(tmp_path / "bin/salloc.arguments", *prefixes) == expected


def test_dry_run_shows_blocks_and_node_outside_them(linerate, slurm):
    stdout = linerate("validate", "--slurm", "--dry-run", env=slurm("25.11.2")).stdout
    assert "n[1-3] on switch rack1" in stdout and "n[4-6] on switch rack2" in stdout
    assert "Excluded: n7 (not in any block" in stdout


def test_standalone_srun_job_spans_blocks_without_nodelist(linerate, tmp_path, slurm):
    arguments = write_config(tmp_path, "true", num_nodes=2)
    linerate(*arguments, "--launcher=srun", "--hosts=n1,n6", env=slurm("25.05.3"))
    options = read_options(tmp_path / "bin/srun.arguments", "--nodelist", "--segment", "--exclude")
    assert options == "--segment=1 --exclude=n[2-5]"


@pytest.mark.parametrize(
    ("srun_args", "expected"),
    [("", "--mem=0"), ("--mem-per-gpu=1G", "--mem-per-gpu=1G"), ("--oversubscribe", "")],
)
def test_standalone_srun_job_requests_all_memory(linerate, tmp_path, slurm, srun_args, expected):
    top = {"launcher": {"name": "srun", "srun_args": srun_args}}
    linerate(*write_config(tmp_path, "true", top), env=slurm("25.11.2"))
    assert read_options(tmp_path / "bin/srun.arguments", "--mem") == expected


@pytest.mark.parametrize(("tree_is_default", "unit"), [("true", "leaf2"), ("false", "rack2")])
def test_topology_yaml_uses_cluster_default(linerate, tmp_path, tree_is_default, unit):
    (tmp_path / "topology.yaml").write_text(TOPOLOGY_YAML.format(tree_is_default=tree_is_default))
    flags = ["--hosts", "n[1-4]", "--topology", "topology.yaml", "--dry-run"]
    expected = {"leaf2": "n4 on switch leaf2", "rack2": "n[3-4] on switch rack2"}[unit]
    assert expected in linerate("validate", *flags).stdout


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        ("- {topology: a, flat: true}", "topology.yaml has no `tree` or `block`"),
        ("- block:\n    blocks:\n      - nodes: n1", "topology.yaml:3:"),
        ("- block:\n    blocks:\n      - {block: b, nodes: 'n[1-'}", "topology.yaml:3:"),
        ("n1 leaf1", "topology.yaml"),
    ],
)
def test_invalid_topology_yaml_is_rejected(linerate, tmp_path, text, expected_error):
    (tmp_path / "topology.yaml").write_text(text)
    flags = ["--hosts", "n[1-4]", "--topology", "topology.yaml", "--dry-run"]
    assert expected_error in linerate("validate", *flags, status=2).stderr


@pytest.mark.parametrize(("hosts", "domain_count", "status"), [("n3,n4", 2, 0), ("n4,n5", 1, 1)])
def test_blocks_set_nvlink_domains_of_ceiling(
    linerate, tmp_path, slurm, hosts, domain_count, status
):
    # Healthy over the NICs between two racks, and far too slow for NVLink inside one.
    log = nccl_log(peak=190, gpus=4, gpu="NVIDIA GB200", hosts=hosts.split(","))
    (tmp_path / "table.txt").write_text(log)
    write_script(tmp_path / "bin/srun", f"cat {tmp_path}/table.txt")
    arguments = write_config(
        tmp_path, binary="all_reduce_perf", num_nodes=2, num_ranks=8, num_gpus=4
    )
    flags = ["--launcher=srun", f"--hosts={hosts}", "--skip-inventory"]
    flags += ["--hardware", "gpu=gb200,nics=4,nic_gbps=400,domain_gpus=72"]
    linerate(*arguments, *flags, env=slurm("25.11.2"), status=status)
    assert read_journal(tmp_path / "out")[0]["launch"]["nvlink_domains"] == domain_count
    assert first_test(tmp_path)["result"] == ("passed", "failed")[status]
