"""A stub of nccl-tests 2.22 built without MPI, whose ranks really connect through NCCL_COMM_ID."""

from launch_config import write_script

# Rank 0 prints "RANK/LOCAL_RANK@HOST" for each rank, and then the table that is passed as $1.
SOURCE = """exec /usr/bin/python3 -IS - "$@" <<'END'
import os, socket, sys, time
rank, count = int(os.environ["NCCL_TESTS_COMM_RANK"]), int(os.environ["NCCL_TESTS_COMM_NRANKS"])
host, port = os.environ["NCCL_COMM_ID"].split(":")
identity = f"{rank}/{os.environ['NCCL_TESTS_COMM_LOCAL_RANK']}@{socket.gethostname()}"
if rank == 0:
    server = socket.create_server((host, int(port)))
    peers = [server.accept()[0].makefile().read() for _ in range(count - 1)]
    print(f"# port={port} ranks={','.join(sorted([identity, *peers]))}")
    print(open(sys.argv[1]).read())
while rank != 0:
    try:
        with socket.create_connection((host, int(port))) as connection:
            connection.sendall(identity.encode())
        break
    except ConnectionRefusedError:
        time.sleep(0.05)
END"""


def write_nccl_tests_stub(directory, log):
    """Returns the keys of a test that runs the stub, which prints `log`."""
    (directory / "table.txt").write_text(log)
    binary = write_script(directory / "all_reduce_perf", SOURCE)
    return {"binary": binary, "args": [directory / "table.txt"], "timeout": 60}


# The same for two ranks in an image that has only busybox.
BUSYBOX_STUB = """port=${NCCL_COMM_ID#*:}
if [ $NCCL_TESTS_COMM_RANK = 0 ]; then
    nc -l -p $port -e sh -c 'head -n 1 >/dev/shm/peer'
    echo "# peer=$(cat /dev/shm/peer)"; cat "$1"
else
    until echo $NCCL_TESTS_COMM_RANK/$NCCL_TESTS_COMM_NRANKS | nc ${NCCL_COMM_ID%:*} $port; do
        sleep 0.1
    done 2>/dev/null
fi"""

# Prints the table of a run on $STUB_SLOTS ("HOST:RANKS ..."). The fault, substituted for %s, may
# lower $busbw, and can use `on NODE` and $nic.
ALL_REDUCE_STUB = r"""
directory=${STUB_DIRECTORY:-${0%%/*}/..}
nic=${NCCL_IB_HCA#=} gpu=$CUDA_VISIBLE_DEVICES$HIP_VISIBLE_DEVICES
read -ra slots <<<"$STUB_SLOTS"
on() { [[ " $STUB_SLOTS" == *" $1:"* ]]; }
echo "${STUB_SLOTS// /,} ${nic:--} ${gpu:--} ${0##*/}" >>"$directory/launches"
busbw=$((${#slots[@]} == 1 ? 360 : 48 * ${slots[0]#*:})) rank=0
%s
echo "# Collective test starting: all_reduce_perf"
echo "# nThread 1 nGpus 1 minBytes 8589934592 maxBytes 8589934592 step: 2(factor)" \
    "warmup iters: 5 iters: 20 agg iters: 1 validation: 1 graph: 0"
for slot in "${slots[@]}"; do
    for ((i = 0; i < ${slot#*:}; i++, rank++)); do
        echo "#  Rank  $rank Group  0 Pid 4$rank on ${slot%%:*} device  $i [0000:1$i:00]" \
            "NVIDIA H100 80GB HBM3"
    done
done
algbw=$((busbw * rank * 50 / (rank - 1)))
cells="$((858993459200 / algbw / 1000)).0 ${algbw%%??}.${algbw: -2} $busbw.00 0"
echo "#                                      out-of-place                 in-place"
echo "#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong"
echo "#   (B)  (elements)                (us) (GB/s) (GB/s)         (us) (GB/s) (GB/s)"
echo "8589934592 2147483648 float sum -1 $cells $cells"
echo "# Out of bounds values : 0 OK"
echo "# Avg bus bandwidth    : $busbw"
"""
