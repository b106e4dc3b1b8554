# shellcheck shell=bash
# Installs what the other scripts need. Sourced from the top of the tree.

TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/linerate/tools

log_message() { echo "==> $*" >&2; }
has() { command -v "$1" >/dev/null; }
is_debian_12() { grep -qx ID=debian /etc/os-release && grep -qx 'VERSION_ID="12"' /etc/os-release; } 2>/dev/null

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# A check is a program, /a/file, pc:LIBRARY or py:MODULE.
is_met() {
	case $1 in
	/*) compgen -G "$1" >/dev/null ;;
	pc:*) pkg-config --exists "${1#pc:}" 2>/dev/null ;;
	py:*) /usr/bin/python3 -c "import ${1#py:}" 2>/dev/null ;;
	*) PATH=$PATH:/usr/sbin:/sbin has "$1" ;;
	esac
}

# missing CHECK=PACKAGE...: prints the Debian packages whose check is not met.
missing() {
	local need
	for need; do is_met "${need%=*}" || echo "${need##*=}"; done
}

install_packages() {
	log_message "Installing with apt-get: $*"
	as_root apt-get update -qq
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >&2
}

# need CHECK=PACKAGE...: installs what is missing on Debian 12; elsewhere lists it and stops.
need() {
	local packages
	mapfile -t packages < <(missing "$@")
	((${#packages[@]})) || return 0
	if ! is_debian_12 || ! { ((EUID == 0)) || has sudo; }; then
		log_message "Install these, or your system's packages for them, and run this again:"
		echo "    ${packages[*]}" >&2
		exit 2
	fi
	install_packages "${packages[@]}"
}

# need_toolchain PROGRAM...: Debian 12's own are too old to install. CMake and npm check the versions.
need_toolchain() {
	local program
	for program; do
		has "${program%% *}" && continue
		log_message "$program is missing: linerate is built with GCC 16, CMake 4.4 and Node.js 26, or later ones"
		exit 2
	done
}

# Like need, for daemons, which the test bed starts in hosts of its own: they are not left running or
# enabled on this machine. Where they cannot be installed, their tests report themselves skipped.
need_daemons() {
	local packages package policy=/usr/sbin/policy-rc.d
	mapfile -t packages < <(missing "$@")
	((${#packages[@]} && EUID == 0)) && is_debian_12 || return 0
	(
		if [[ ! -e $policy ]]; then
			trap 'rm -f $policy' EXIT
			printf '#!/bin/sh\nexit 101\n' >$policy
			chmod +x $policy
		fi
		install_packages "${packages[@]}"
	)
	for package in "${packages[@]}"; do
		systemctl disable "${package/openssh-server/ssh}" &>/dev/null || true
	done
}

# need_from_conda PROGRAM=PACKAGE...: into $TOOLS, if micromamba is installed.
need_from_conda() {
	local need packages=() verb=create
	PATH=$PATH:$TOOLS/bin
	for need; do has "${need%%=*}" || packages+=("${need#*=}"); done
	((${#packages[@]})) && has micromamba || return 0
	log_message "Installing from conda-forge into $TOOLS: ${packages[*]}"
	[[ -d $TOOLS/conda-meta ]] && verb=install
	micromamba "$verb" -y -q -p "$TOOLS" -c conda-forge "${packages[@]}" >&2
}

# need_from_npm FILE [OPTION...]: the locked packages, unless FILE among them is there and current.
need_from_npm() {
	[[ -e node_modules/$1 && ! package-lock.json -nt node_modules/.package-lock.json ]] && return
	need_toolchain npm
	log_message "Installing with npm into node_modules/"
	npm ci --no-audit --no-fund --loglevel=error "${@:2}" >&2
}

need_to_build() {
	need_toolchain "${CC:-cc}" "${CXX:-c++}" cmake
	need ninja=ninja-build pkg-config=pkg-config \
		pc:gio-unix-2.0=libglib2.0-dev pc:jansson=libjansson-dev pc:yaml-0.1=libyaml-dev \
		pc:tomlplusplus=libtomlplusplus-dev pc:libarchive=libarchive-dev pc:libisal=libisal-dev \
		pc:nettle=nettle-dev pc:libcurl=libcurl4-openssl-dev pc:libpq=libpq-dev \
		pc:sqlite3=libsqlite3-dev mpicc=libopenmpi-dev mpirun=openmpi-bin ssh=openssh-client
	# The source tarball contains the page's bundle, and so needs no Node.js.
	[[ -e web/bundle/page.js ]] || need_from_npm esbuild --omit=dev
}

# build_in DIRECTORY [CMAKE OPTION...]
build_in() {
	local generator=(-G Ninja)
	[[ -e $1/CMakeCache.txt ]] && generator=()
	log_message "Building in $1/"
	cmake -S . -B "$1" "${generator[@]}" --log-level=WARNING "${@:2}" >/dev/null
	cmake --build "$1" >"$1/build.log" 2>&1 || { cat "$1/build.log" >&2; exit 2; }
}
