# shellcheck shell=sh
# Precedes start_worker.sh and start_launcher.sh. One per-run key is both the user key and the host key.
set -e
run=/linerate/run public_key=/linerate/ssh/authorized_keys
(umask 077; cat /linerate/ssh/id_rsa >"$run/key")
echo "* $(cat "$public_key")" >"$run/known_hosts"
printf '%s\n' "Port $LINERATE_SSH_PORT" "IdentityFile $run/key" 'BatchMode yes' \
	"UserKnownHostsFile $run/known_hosts" 'ConnectTimeout 10' >"$run/ssh_config"
