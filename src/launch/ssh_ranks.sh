# shellcheck shell=bash
# Starts ranks without MPI, with one ssh session per host, and exits with the first failure.
# Arguments: SSH JOB CLEANUP SLOTS COMMAND...
#   SSH      the ssh command, without the host
#   JOB      the job's id
#   CLEANUP  a shell command that terminates the job's processes on the host that runs it
#   SLOTS    "host:ranks" for each host, separated by spaces; an empty host is the local one
#   COMMAND  the command of each rank

# Reads COUNT exit statuses, one per line, and returns the first that is not 0.
collect_statuses() {
	local count=$1 status
	while ((count--)); do
		read -r status || return 1
		((status == 0)) || return "$status"
	done
}

# run_ranks FIRST_RANK COUNT COMMAND...
run_ranks() {
	local first=$1 count=$2 index
	shift 2
	for ((index = 0; index < count; index++)); do
		{
			LINERATE_RANK=$((first + index)) LINERATE_LOCAL_RANK=$index "$@" </dev/null >&3 3>&-
			echo $?
		} &
	done | collect_statuses "$count"
}

# Variables travel on standard input, and so appear on no command line. After a failure the other
# ranks must be terminated, because ssh does not exit while they hold its output open.
print_remote_script() {
	local name
	for name in LINERATE_JOB "${!LINERATE_SET_@}"; do
		printf 'export %s=%q\n' "$name" "${!name}"
	done
	declare -f collect_statuses run_ranks
	printf '%q ' run_ranks "$@"
	# shellcheck disable=SC2016
	printf '3>&1 || { status=$?; unset LINERATE_JOB; %s 2>/dev/null; exit $status; }\n' "$cleanup"
}

read -ra ssh <<<"$1"
export LINERATE_JOB=$2
cleanup=$3
read -ra slots <<<"$4"
shift 4
first_rank=0
exec 3>&1
for slot in "${slots[@]}"; do
	host=${slot%:*} rank_count=${slot##*:}
	{
		if [[ $host ]]; then
			print_remote_script "$first_rank" "$rank_count" "$@" |
				"${ssh[@]}" "$host" bash --norc -s >&3 3>&-
		else
			run_ranks "$first_rank" "$rank_count" "$@"
		fi
		echo $?
	} &
	((first_rank += rank_count))
done | collect_statuses "${#slots[@]}"
