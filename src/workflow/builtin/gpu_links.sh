#!/bin/bash
# Runs those of the GPU vendors' link benchmarks that this node has, and fails if one of them fails.
PATH+=:/usr/local/bin:/opt/nvbandwidth:/opt/rocm/bin
status=0

is_installed() {
	type -P "$1" >/dev/null || {
		echo "linerate-gpu-links: $1 is not installed"
		return 1
	}
}

run_benchmark() {
	echo "linerate-gpu-links: $*"
	"$@" || status=$?
}

# The configs that RVS ships run for many minutes.
run_rvs() {
	local config
	config=$(mktemp) || exit
	cat >"$config" <<-END
		actions:
		- {name: pcie, module: pebb, device: all, duration: 10000, block_size: 268435456,
		   host_to_device: true, device_to_host: false, parallel: false}
		- {name: xgmi, module: pbqt, device: all, peers: all, duration: 20000, block_size: 268435456,
		   test_bandwidth: true, bidirectional: false, parallel: false}
	END
	run_benchmark rvs -c "$config"
	rm -f "$config"
}

if [[ $1 == amd ]]; then
	if is_installed TransferBench; then
		run_benchmark TransferBench p2p
	elif is_installed rvs; then
		run_rvs
	fi
else
	testcases=(host_to_device_memcpy_ce device_to_host_memcpy_ce)
	# nvbandwidth waives this testcase without peer access, and a waived testcase never passes.
	if nvidia-smi topo -p2p w 2>/dev/null | grep -q '^[[:space:]]*GPU[0-9].*OK'; then
		testcases+=(device_to_device_memcpy_write_ce)
	fi
	if is_installed nvbandwidth; then
		run_benchmark nvbandwidth --testcase "${testcases[@]}"
	fi
	# dcgmi is often installed where its host engine does not run.
	if is_installed dcgmi && dcgmi discovery -l; then
		run_benchmark dcgmi diag -r 1 -j
	fi
fi
exit "$status"
