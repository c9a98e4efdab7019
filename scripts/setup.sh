#!/bin/sh
# Install what is missing: the system's packages, then rtcbench in .venv.
# Usage: scripts/setup.sh [run|dev|kernel]   (dev adds the tests' needs, kernel those of `make kernel-check`)
set -eu
cd "$(dirname "$0")/.."
purpose=${1:-run}

packages="cpio debian-archive-keyring device-tree-compiler e2fsprogs fakeroot fdisk gcc gcc-aarch64-linux-gnu gpg kmod
libc6-dev libc6-dev-arm64-cross mmdebstrap mtools python3-venv qemu-system-arm u-boot-tools"
project=.
case $purpose in
run) ;;
dev)
	packages="$packages bmap-tools bzip2 clang clang-tidy libclang-rt-dev git mount openssh-client openssl pkgconf
	procps rauc rt-tests shellcheck squashfs-tools u-boot-qemu umoci trace-cmd xz-utils zstd"
	# Ubuntu has these two under other package names.
	command -v busybox >/dev/null || packages="$packages busybox"
	command -v chromium >/dev/null || command -v chromium-browser >/dev/null || packages="$packages chromium"
	project='.[dev]'
	;;
kernel) packages="$packages bc bison flex libssl-dev xz-utils" ;;
*) echo "usage: $0 [run|dev|kernel]" >&2 && exit 2 ;;
esac

install_packages() {
	missing=
	for package in $packages; do
		dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
			missing="$missing $package"
	done
	[ -n "$missing" ] || return 0
	sudo=
	if [ "$(id -u)" -ne 0 ]; then
		sudo=sudo
		if ! { command -v sudo >/dev/null && sudo true; }; then
			echo "Only installing needs root. Ask for: apt-get install$missing" >&2
			exit 2
		fi
	fi
	echo "installing$missing" >&2
	# One unreachable third-party repository fails the update, and need not fail the install.
	$sudo apt-get update -qq || true
	# shellcheck disable=SC2086
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
		-o DPkg::Lock::Timeout=300 $missing >/dev/null
}

# Two makes in one checkout would otherwise fill .venv at the same time.
exec 9<scripts/setup.sh
flock 9

if command -v apt-get >/dev/null; then
	install_packages
else
	echo "This is not Debian or Ubuntu: see docs/install.md. rtcbench will name any program that it lacks." >&2
fi

wanted="$PWD $(cksum <pyproject.toml)"
stamp=.venv/installed-$([ "$project" = . ] && echo run || echo dev)
if [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ]; then
	python=${PYTHON:-python3}
	if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
		echo "rtcbench needs Python 3.11 or later. Name one with: make PYTHON=python3.11" >&2
		exit 2
	fi
	echo "installing rtcbench in .venv" >&2
	"$python" -m venv .venv
	.venv/bin/pip install --quiet --editable "$project"
	echo "$wanted" | tee .venv/installed-run >"$stamp"
fi
