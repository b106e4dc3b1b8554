# shellcheck shell=sh disable=SC2154
# Waits until every worker is in DNS and accepts ssh, prints one line, and runs its arguments.
fail_setup() { echo "linerate: the launcher pod cannot run $*"; exit 127; }
for program in ssh "$1"; do
	command -v "$program" >/dev/null || fail_setup "$program, which its image lacks"
done
ssh="ssh -F $run/ssh_config" count=0
for slots in $LINERATE_SLOTS; do
	host=$LINERATE_SERVICE-worker-$count.$LINERATE_SERVICE count=$((count + 1))
	echo "$host slots=$slots" >>"$run/hostfile"
	deadline=$(($(date +%s) + 60))
	until output=$($ssh -n "$host" true 2>&1); do
		[ "$(date +%s)" -lt "$deadline" ] || fail_setup "commands on $host: $output"
		sleep 1
	done
done
echo "linerate: $count workers are reachable"
# For Open MPI 4 and 5.
unset OMPI_MCA_orte_default_hostfile OMPI_MCA_orte_set_default_slots OMPI_MCA_plm_rsh_args
export OMPI_MCA_plm_rsh_agent="$ssh" OMPI_MCA_orte_keep_fqdn_hostnames=true
export PRTE_MCA_plm_ssh_agent="$ssh" PRTE_MCA_prte_keep_fqdn_hostnames=true
exec "$@"
