SUMMARY = "System configuration for real-time containers"
DESCRIPTION = "Installs the layer's files/rootfs tree, and creates the user rt and the group evl."
LICENSE = "MIT"
LIC_FILES_CHKSUM = "file://${COMMON_LICENSE_DIR}/MIT;md5=0835ade698e0bcf8506ecda2f7b4f302"

FILESEXTRAPATHS:prepend := "${THISDIR}/../../files:"
SRC_URI = "file://rootfs"

S = "${WORKDIR}/rootfs"

inherit features_check useradd

REQUIRED_DISTRO_FEATURES = "pam systemd"

# Scarthgap only compares sysusers.d with the accounts made at build time, so they are made here.
# --system keeps useradd from choosing subordinate ids of its own.
USERADD_PACKAGES = "${PN}"
GROUPADD_PARAM:${PN} = "--system evl; --gid 1000 rt"
USERADD_PARAM:${PN} = "\
    --system --uid 1000 --gid rt --groups evl --comment 'Real-time bench user' \
    --home-dir ${localstatedir}/lib/rt --no-create-home --shell /bin/sh rt \
"

# nooelint: oelint.task.nocopy - install cannot copy a tree
do_install() {
    cp -RP ${S}/. ${D}
    # A checkout's modes depend on its owner's umask.
    chmod -R u=rwX,go=rX ${D}

    # The shadow package owns these two, so the ranges are merged in after it is installed.
    install -d ${D}${datadir}/rtcontainers
    mv ${D}${sysconfdir}/subuid ${D}${sysconfdir}/subgid ${D}${datadir}/rtcontainers/
}

pkg_postinst:${PN}() {
    for ids in subuid subgid; do
        touch $D${sysconfdir}/$ids
        sort -u -o $D${sysconfdir}/$ids $D${sysconfdir}/$ids $D${datadir}/rtcontainers/$ids
    done
}

FILES:${PN} += "/"

# shadow has newuidmap. Podman's own "rootless" option is left off: it writes containers.conf too.
# rt-tenant and rt-update need the rest, and systemd-run from systemd-extra-utils. BusyBox gives awk and cmp.
RDEPENDS:${PN} += "\
    coreutils \
    e2fsprogs-mke2fs \
    findutils \
    gzip \
    iproute2 \
    libpam-runtime \
    openssh-keygen \
    pam-plugin-limits \
    rt-admit \
    shadow \
    systemd-extra-utils \
    tar \
    util-linux-choom \
    util-linux-chrt \
    util-linux-fallocate \
    util-linux-flock \
    util-linux-nsenter \
    util-linux-setpriv \
"
