SUMMARY = "Linux 6.12 with the EVL real-time core"
DESCRIPTION = "The arm64 defconfig without its modules, plus every .cfg file in SRC_URI. \
               Without the distro feature evl, the same tree gives a PREEMPT_RT kernel."
HOMEPAGE = "https://v4.xenomai.org/"
LICENSE = "GPL-2.0-only"
LIC_FILES_CHKSUM = "file://COPYING;md5=6bc538ed5bd9a7fc9398086aedcd7e46"

DEPENDS += "gmp-native libmpc-native openssl-native"

PV .= "+git"

# Upstream rebases v6.12.y-cip-evl-rebase, so the commit need not be on it any more.
LINUX_EVL_BRANCH ?= "nobranch=1"
LINUX_EVL_REPO ?= "gitlab.com/Xenomai/xenomai4/linux-evl.git"
# A fork that holds the commit, whose hash fixes the content. It is tried first, since BitBake
# would not replace a clone of upstream that lacks the commit. Empty for none.
LINUX_EVL_MIRROR ?= "github.com/KuanKuanQAQ/linux-evl.git"
# nooelint: oelint.vars.bbvars.PREMIRRORS - it goes with this pin
PREMIRRORS:append = " ${@'git://${LINUX_EVL_REPO} git://${LINUX_EVL_MIRROR};protocol=https' if d.getVar('LINUX_EVL_MIRROR') else ''}"
# kas/tracing.yml sets this to "1".
RTCONTAINERS_TRACING ?= "0"
SRC_URI = "\
    git://${LINUX_EVL_REPO};protocol=https;${LINUX_EVL_BRANCH} \
    file://check-config.sh \
    file://zynqmp-only.cfg \
    file://board.cfg \
    file://containers.cfg \
    file://updates.cfg \
    file://realtime.cfg \
    file://short-path.cfg \
    ${@bb.utils.contains('DISTRO_FEATURES', 'evl', 'file://evl.cfg', 'file://preempt-rt.cfg', d)} \
    ${@bb.utils.contains('RTCONTAINERS_TRACING', '1', 'file://tracing.cfg', 'file://no-tracing.cfg', d)} \
"
# Change this together with libevl's revision: they share an ABI.
SRCREV = "5f5548b11fbd452dd73af0ea39beb85cbd2955f3"

inherit kernel rtcontainers_dtb

# After the inherit, which sets S too.
S = "${WORKDIR}/git"

COMPATIBLE_MACHINE = "zynqmp"

KERNEL_DEVICETREE = "xilinx/${RTCONTAINERS_DTB}"
# PV leaves out the stable sublevel.
KERNEL_VERSION_SANITY_SKIP = "1"

# scripts/kernel-check.sh takes the same steps on Debian's 6.12.
do_configure:prepend() {
    oe_runmake -C ${S} O=${B} defconfig
    oe_runmake -C ${S} O=${B} mod2noconfig
    ${S}/scripts/kconfig/merge_config.sh -m -O ${B} ${B}/.config ${@' '.join(find_cfgs(d))}
}

do_configure:append() {
    sh ${WORKDIR}/check-config.sh ${B}/.config ${@' '.join(find_cfgs(d))}
}
