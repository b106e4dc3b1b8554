#!/bin/bash
# Prints one node's hardware, versions and error counters, in the format of docs/inventory.md.
# usage: collect.sh [TOOL_TIMEOUT_SECONDS]
# With LINERATE_SYSROOT set, reads a captured tree and runs no vendor tool.
export LC_ALL=C
shopt -s nullglob extglob
exec </dev/null 2>/dev/null
tool_timeout=${1:-30}
root=${LINERATE_SYSROOT:+$(cd -P -- "$LINERATE_SYSROOT" && pwd)}
[[ $LINERATE_SYSROOT && ! $root ]] && exit 1
# Unlike sysfs, a capture may hold files of any size.
[[ $root ]] && ulimit -d $((256 << 10))
declare -A printed_pci rdma_netdevs tool_fds
tool_names=()

# Prints KEY=VALUE, or KEY! if FILE is unreadable, or nothing if FILE is absent.
print_file() { # KEY FILE
	local value=
	if IFS= read -r value <"$2" || [[ $value ]]; then
		printf '%s=%s\n' "$1" "$value"
	elif [[ -e $2 ]]; then
		printf '%s!\n' "$1"
	fi
}

print_files() { # FILE...
	local file
	for file; do print_file "${file##*/}" "$file"; done
}

# Prints the lines of FILE that match PATTERN, each as KEY=LINE.
print_lines() { # KEY FILE PATTERN
	local line lines=()
	[[ -e $2 ]] || return
	mapfile -t lines <"$2"
	((${#lines[@]})) || printf '%s!\n' "$1"
	for line in "${lines[@]}"; do
		# shellcheck disable=SC2053 # PATTERN is a glob
		[[ $line == $3 ]] && printf '%s=%s\n' "$1" "$line"
	done
}

# Runs COMMAND in the background, keeping the lines that match REGEX.
start_tool() { # NAME REGEX COMMAND...
	local name=$1 regex=$2 fd
	shift 2
	if [[ $root ]]; then
		[[ -e $root/$name ]] || return
		if (($(stat -Lc %s "$root/$name") > 64 << 20)); then
			echo "$name is larger than the limit of 64 MiB"
			exit 1
		fi
		set -- cat "$root/$name"
	fi
	type -P "$1" >/dev/null || return
	exec {fd}< <({
		timeout -s KILL "$tool_timeout" "$@" 2>&1
		printf '\n@status %s\n' "$?"
	} | grep -aoE "^@status .*|$regex" | tail -n 4000)
	tool_names+=("$name")
	tool_fds[$name]=$fd
}

# A tool in uninterruptible sleep survives SIGKILL and keeps its pipe open, so the read times out too.
print_tools() {
	local name deadline=$((SECONDS + tool_timeout + 2))
	for name in "${tool_names[@]}"; do
		echo "@tool $name"
		timeout "$((deadline > SECONDS ? deadline - SECONDS : 1))" cat <&"${tool_fds[$name]}" ||
			printf '\n@status 137\n'
	done
}

# Walks the extended capability list to ACS (ID 0x0d). Only root can read past byte 64.
print_acs() { # DIRECTORY
	local dwords=() index=0 step
	[[ -e $1/config ]] || return
	# shellcheck disable=SC2207 # hexadecimal words; `read` would take them from the pipe bytewise
	[[ $root || $EUID == 0 ]] && dwords=($(od -An -v -tx4 -j256 "$1/config"))
	((${#dwords[@]})) || { echo 'acs_control!' && return; }
	for ((step = 0; step < 64 && index >= 0 && index + 1 < ${#dwords[@]}; step++)); do
		[[ ${dwords[index]} == *000d ]] && echo "acs_control=0x${dwords[index + 1]:0:4}" && return
		index=$(((0x${dwords[index]} >> 22) - 64))
	done
}

is_pci_directory() { [[ ${1##*/} == *:??:??.? ]]; }

# Prints the bridges above DIRECTORY, then the device itself, each once.
print_pci() { # DIRECTORY ADDRESS [endpoint]
	local directory=$1 parent=${1%/*} address=$2 name
	[[ ${printed_pci[$address]} ]] && return
	printed_pci[$address]=1
	is_pci_directory "$parent" && print_pci "$parent" "${parent##*/}"
	printf '@pci %s\nparent=%s\n' "$address" "${parent##*/}"
	print_files "$directory"/{vendor,device,class,numa_node,{current,max}_link_{speed,width}}
	for name in correctable nonfatal fatal; do
		print_lines "aer_dev_$name" "$directory/aer_dev_$name" 'TOTAL_*'
	done
	[[ $3 ]] || return
	print_file iommu "$directory/iommu_group/type"
	if is_pci_directory "${parent%/*}"; then print_acs "$parent"; fi
}

print_gpus() {
	local directory vendor class file
	for directory in "$root"/sys/bus/pci/devices/*; do
		read -r vendor <"$directory/vendor"
		[[ $vendor == 0x10de || $vendor == 0x1002 ]] || continue
		read -r class <"$directory/class"
		[[ $class == 0x03* || $class == 0x12* ]] || continue
		cd -P "$directory" || continue
		print_pci "$PWD" "${directory##*/}" endpoint
		echo "@gpu ${directory##*/}"
		print_lines information "$root/proc/driver/nvidia/gpus/${directory##*/}/information" '[MGV]*'
		[[ $vendor == 0x1002 ]] || continue
		# Not xgmi_error: reading it clears it.
		print_files product_name serial_number unique_id vbios_version pcie_replay_count \
			current_{compute,memory}_partition
		for file in ras/{umc,xgmi_wafl}_err_count ras/aca_{umc,xgmi_wafl}; do
			print_lines "${file#ras/}" "$file" '[uc]e:*'
		done
		print_lines bad_page ras/gpu_vram_bad_pages '*: [PF]'
	done
	for directory in "$root"/sys/class/kfd/kfd/topology/nodes/*; do
		echo "@kfd ${directory##*/}"
		print_lines property "$directory/properties" '[dl]o[mc]a*'
		for file in "$directory"/io_links/*/properties; do print_lines link "$file" 'type *'; done
	done
}

print_rdma() {
	local directory port address netdev
	for directory in "$root"/sys/class/infiniband/*; do
		address=
		if cd -P "$directory/device" && { is_pci_directory "$PWD" || [[ -e current_link_width ]]; }; then
			address=${PWD##*/}
			# A capture that followed the symbolic links has lost the address.
			is_pci_directory "$PWD" || address=${directory##*/}
			print_pci "$PWD" "$address" endpoint
		fi
		for port in "$directory"/ports/*; do
			echo "@port ${directory##*/} ${port##*/}"
			[[ $address ]] && echo "pci=$address"
			[[ -e $directory/device/physfn ]] && echo 'physfn=1'
			print_files "$directory"/{fw_ver,board_id,hca_type,node_guid,sys_image_guid,parent} \
				"$port"/{state,phys_state,rate,link_layer}
			netdev=
			read -r netdev <"$port/gid_attrs/ndevs/0" || read -r netdev <"$directory/parent" ||
				for netdev in "$directory"/device/net/*; do break; done
			netdev=${netdev##*/}
			[[ $netdev ]] && echo "netdev=$netdev" && rdma_netdevs[$netdev]=1
			# Each read may be a firmware command, so the traffic counters are left out.
			print_files {"$port"/{,hw_}counters,"$directory"/hw_counters}/!(*_packets|*_data|*_requests)
		done
	done
}

print_netdevs() {
	local directory name address
	for directory in "$root"/sys/class/net/*; do
		name=${directory##*/}
		[[ ${rdma_netdevs[$name]} || (-e $directory/device && ! -e $directory/device/physfn) ]] || continue
		# A virtio interface is one directory below its PCI device.
		address=
		if cd -P "$directory/device" && { is_pci_directory "$PWD" || cd ..; } && is_pci_directory "$PWD"; then
			address=${PWD##*/}
			print_pci "$PWD" "$address"
		fi
		echo "@netdev $name"
		[[ $address ]] && echo "pci=$address"
		print_files "$directory"/{mtu,operstate,speed,carrier_changes} \
			"$directory"/statistics/{rx_crc_errors,rx_dropped,tx_dropped}
		[[ ${rdma_netdevs[$name]} ]] && start_tool "ethtool-$name.txt" \
			'[a-z_0-9]*(crc|fcs|fec|pcs|link_down|discard|pause|frames_rx_dropped|signal_integrity)[a-z_]*: [0-9]+$' \
			ethtool -S "$name"
	done
}

print_host() {
	local file
	echo '@host'
	print_files "$root"/proc/sys/kernel/{hostname,osrelease,random/boot_id,numa_balancing} \
		"$root"/sys/class/dmi/id/{product_name,product_serial,bios_version} \
		"$root"/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor
	for file in "$root"/sys/module/{nvidia,amdgpu,mlx5_core,bnxt_re,ionic,efa}/version; do
		file=${file%/*}
		print_file "${file##*/}" "$file/version"
	done
	for file in "$root"/sys/{module/nvidia_peermem,{kernel/mm/,kernel/,}memory_peers/*}; do
		[[ -e $file/version ]] && echo "peer_memory=${file##*/}"
	done
	[[ $root ]] || echo "memlock=$(ulimit -l)"
	grep -qsw -m1 hypervisor "$root/proc/cpuinfo" && echo 'hypervisor=1'
}

echo "linerate-inventory 1"
# A third of a megabyte for eight GPUs, mostly clock tables and process names, is dropped here.
elements='gpu|driver_version|cuda_version|product_name|serial|uuid|vbios_version|current_mig|current_ecc'
elements+='|(gpu|board)_part_number|virtualization_mode|pci_device_id|(max|current)_link_(gen|width)'
elements+='|replay_counter|performance_state|clocks_[a-z]*_reason_hw_[a-z_]*|current_power_limit'
elements+='|volatile|aggregate|(single|double)_bit|total|[sd]ram_(un)?correctable[a-z_]*'
elements+='|sram_threshold_exceeded|pending_retirement|remapped_row_(unc|pending|failure)|fabric|state|status'
errors='(Unable|Failed|NVIDIA-SMI|No devices|NVML).*'
start_tool nvidia-smi.xml "<($elements)[ >][^<]*|</(volatile|fabric|nvidia_smi_log)>|^$errors" nvidia-smi -q -x
start_tool nvlink-status.txt "^GPU .*|Link [0-9]+: .*|$errors" nvidia-smi nvlink -s
start_tool nvlink-errors.txt '^GPU .*|Link [0-9]+: [A-Za-z ]*(Errors|ful events|failed events): .*' nvidia-smi nvlink -e
start_tool dmesg.txt '.*NVRM: Xid.*' dmesg
print_host
print_gpus
print_rdma
print_netdevs
print_tools
echo '@end'
