#!/bin/sh
# Build and boot the kernel that the layer configures with kas/preempt-rt.yml, on Debian's Linux 6.12 and
# without Yocto. The layer's other choices are only configured: every option must survive olddefconfig.
# The options of EVL and Dovetail are left out, since only linux-evl has them.
#
# Usage: scripts/kernel-check.sh [list|config|build|run]    the last step to take (default: run)
#        scripts/kernel-check.sh group-budgets              build the kernel of kas/group-budgets.yml
set -eu

last=${1:-run}
case $last in
list | config | build | run | group-budgets) ;;
*) echo "Usage: $0 [list|config|build|run|group-budgets]" >&2 && exit 2 ;;
esac

top=$(cd "$(dirname "$0")/.." && pwd)
recipes=$top/meta-rtcontainers/recipes-kernel/linux
work=$(realpath -m "${RTCBENCH_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rtcbench}/kernel-check")
export ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-
# The same sources then give the same bytes, and the same version in a run's record.
export KBUILD_BUILD_USER=kernel-check KBUILD_BUILD_HOST=rtcontainers KBUILD_BUILD_VERSION=1
export KBUILD_BUILD_TIMESTAMP=1970-01-01

# recipe_without FRAGMENT FRAGMENT: the recipe's fragments in its order, less one side of each of its two choices.
recipe_without() {
	grep -o 'file://[^ ]*\.cfg' "$recipes/linux-evl_6.12.bb" | cut -d / -f 3 | grep -vxF -e "$1" -e "$2"
}

fetch() {
	[ -d "$work/linux" ] && return
	rm -rf "$work/pkg" "$work/linux.part"
	mmdebstrap --mode=chrootless --variant=extract --skip=check/chrootless \
		--keyring=/usr/share/keyrings/debian-archive-keyring.gpg --include=linux-source-6.12 trixie "$work/pkg"
	mkdir "$work/linux.part"
	tar -xf "$work/pkg/usr/src/linux-source-6.12.tar.xz" -C "$work/linux.part" --strip-components=1
	mv "$work/linux.part" "$work/linux"
	rm -rf "$work/pkg"
}

kbuild() {
	folder=$1
	shift
	make -s -C "$work/linux" O="$work/$folder" "$@"
}

# configure NAME FRAGMENTS: merge the fragments, named one to a line, onto the base, and keep NAME.config.
configure() (
	cd "$work/config"
	for fragment in $2; do
		grep -v -e ^CONFIG_EVL -e ^CONFIG_DOVETAIL -e _OOB= "$recipes/files/$fragment" >"$fragment"
	done
	# shellcheck disable=SC2086
	{
		"$work/linux/scripts/kconfig/merge_config.sh" -m base.config $2 >merge.log
		kbuild config olddefconfig
		sh "$recipes/files/check-config.sh" .config $2
	}
	cp .config "$1.config"
	echo "Every option survives: $work/config/$1.config"
)

# compile CONFIGURATION FOLDER IMAGE_FILE ARGUMENTS. The lock is then on that folder alone.
compile() {
	mkdir -p "$work/$2"
	exec 8<"$work/$2"
	flock 8
	cp "$work/config/$1.config" "$work/$2/.config"
	exec 9<&-
	echo "Compiling what has changed in $work/$2"
	# Debugging information takes time to write, changes no instruction, and is no part of Image.
	kbuild "$2" -j"$(nproc)" KCFLAGS=-g0 Image
	printf 'kernel: %s\nappend: "%s"\n' "$2/arch/arm64/boot/Image" "$4" >"$work/$3"
	echo "Built $(cat "$work/$2/include/config/kernel.release"): $work/$3"
}

shipped=$(recipe_without evl.cfg tracing.cfg)
[ "$last" = list ] && echo "$shipped" && exit

mkdir -p "$work/config"
# Every clone shares the folder.
exec 9<"$work"
flock 9
fetch
kbuild config defconfig
kbuild config mod2noconfig
cp "$work/config/.config" "$work/config/base.config"
configure preempt-rt "$shipped"
configure evl "$(recipe_without preempt-rt.cfg tracing.cfg)"
configure tracing "$(recipe_without preempt-rt.cfg no-tracing.cfg)"
configure guests "$shipped xen.cfg kvm.cfg"
configure devices "$shipped can.cfg spi.cfg i2c.cfg uio.cfg fpga.cfg r5.cfg"
configure group-budgets "$shipped group-budgets.cfg"
[ "$last" = config ] && exit

if [ "$last" = group-budgets ]; then
	compile group-budgets group-budgets group-budgets.yaml rtcontainers.group_budgets
	exit
fi
compile preempt-rt build image.yaml ''
[ "$last" = build ] && exit

"${RTCBENCH:-$top/.venv/bin/rtcbench}" run containers --set profile=full --image "$work/image.yaml"
