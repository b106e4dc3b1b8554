#!/bin/bash
# Prints the path of benchmark $1 on this node. The remaining arguments are directories to search
# before PATH and the usual installation directories. A build with MPI is preferred.
name=$1
shift
PATH=$(printf '%s:' "$@")$PATH
for directory in /opt /usr/local /workspace "$HOME"; do
	for project in nccl-tests nccl_tests rccl-tests; do
		PATH+=:$directory/$project/build
	done
done
PATH+=:/usr/local/bin:/opt/rocm/bin
path=$(type -P "${name}_mpi" || type -P "$name") || {
	echo "searched $PATH"
	echo "no ${name}_mpi or $name was found"
	exit 1
}
echo "linerate-benchmark=$path"
