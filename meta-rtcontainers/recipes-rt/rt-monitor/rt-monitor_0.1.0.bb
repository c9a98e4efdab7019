SUMMARY = "A periodic real-time task that records its own timing"
DESCRIPTION = "The program that rtcbench runs bare and in containers, and the rest of this repository's bench/target."
LICENSE = "MIT"
LIC_FILES_CHKSUM = "file://${WORKDIR}/LICENSE;md5=b062e29ddc0aff81fefd70a1236c2987"

FILESEXTRAPATHS:prepend := "${THISDIR}/../../..:"
SRC_URI = "\
    file://LICENSE \
    file://bench/target \
"

S = "${WORKDIR}/bench/target"

inherit meson pkgconfig

PACKAGECONFIG ??= "${@bb.utils.filter('DISTRO_FEATURES', 'evl', d)}"
PACKAGECONFIG[evl] = "-Devl=enabled,-Devl=disabled,libevl"

# As libevl is.
PACKAGE_ARCH = "${MACHINE_ARCH}"
EXTRA_OEMESON = "-Dstatic=false"

do_install:append() {
    chmod 4755 ${D}${bindir}/rt-confine
}

# Packages of their own, which keeps them out of rt-monitor's container image.
PACKAGES =+ "rt-admit rt-guest"
FILES:rt-admit += "${bindir}/rt-admit ${bindir}/rt-admitd ${bindir}/rt-confine ${bindir}/rt-handover"
FILES:rt-guest += "${bindir}/rt-guest ${bindir}/rt-hog ${bindir}/rt-loop"
