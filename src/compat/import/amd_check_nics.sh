# shellcheck shell=sh
# Checks the number, port state, GIDs and firmware of a node's NICs.
report_fault() { echo "$*"; status=1; }
status=0 count=0
for nic in "${SYSFS:-/sys}"/bus/pci/devices/*; do
	id=$(cut -c3- "$nic/vendor"):$(cut -c3- "$nic/device")
	case ,$NIC_PCI_IDS, in *,$id,*) count=$((count + 1)) ;; *) continue ;; esac
	set -- "$nic"/infiniband/*
	[ -d "$1" ] || { report_fault "NIC ${nic##*/} has no RDMA device"; continue; }
	name=${1##*/} state=$(cat "$1/ports/1/state") firmware=$(cat "$1/fw_ver")
	gids=$(cat "$1"/ports/1/gids/* 2>/dev/null | grep -c '[1-9a-f]')
	[ "$state" = '4: ACTIVE' ] || report_fault "$name is in state $state"
	[ "$gids" -ge "$NIC_MIN_GIDS" ] || report_fault "$name has $gids GIDs"
	case ${NIC_IMAGE:-$firmware} in
		*"$firmware"*) echo "$name has firmware $firmware" ;;
		*) report_fault "$name has firmware $firmware, which $NIC_IMAGE is not named for" ;;
	esac
done
[ "$count" = "$NIC_COUNT" ] || report_fault "$count NICs in place of $NIC_COUNT"
exit "$status"
