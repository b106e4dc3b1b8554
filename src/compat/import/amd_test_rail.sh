# shellcheck shell=sh
# Worker 0 is the server. The client retries, because it may start first.
set -- ib_write_bw -d "$RAIL" -i 1 -F -s 1048576 -q 4 --report_gbits
host=$(uname -n)
job=${host%-worker-*}
[ "$host" != "$job-worker-0" ] || exec "$@" >/dev/null
for _ in $(seq 30); do
	output=$("$@" "$job-worker-0.$job" 2>&1)
	status=$?
	case $output in *"Couldn't connect"*) sleep 1 ;; *) break ;; esac
done
printf '%s\n' "$output"
exit "$status"
