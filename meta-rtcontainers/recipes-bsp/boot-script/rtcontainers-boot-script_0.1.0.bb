SUMMARY = "U-Boot scripts for the bench and flight cards"
DESCRIPTION = "Boots Image and system.dtb with the arguments in the layer's files/cmdline."
LICENSE = "MIT"
LIC_FILES_CHKSUM = "file://${COMMON_LICENSE_DIR}/MIT;md5=0835ade698e0bcf8506ecda2f7b4f302"

DEPENDS = "u-boot-mkimage-native"

FILESEXTRAPATHS:prepend := "${THISDIR}/../../files:"
SRC_URI = "\
    file://boot.cmd;subdir=sources \
    file://boot-flight.cmd;subdir=sources \
    file://cmdline;subdir=sources \
    file://cmdline-flight;subdir=sources \
"

S = "${WORKDIR}/sources"

inherit deploy nopackages

COMPATIBLE_MACHINE = "zynqmp"
INHIBIT_DEFAULT_DEPS = "1"
PACKAGE_ARCH = "${MACHINE_ARCH}"

RTCONTAINERS_CMDLINE_EXTRA ??= ""
# One argument of files/cmdline that is to be left out, since no later one can undo it.
RTCONTAINERS_CMDLINE_WITHOUT ??= ""
# The watchdog that the flight script starts, by its node in U-Boot's tree. Empty for none.
RTCONTAINERS_WATCHDOG ??= "watchdog@fd4d0000"

do_compile() {
    shipped=$(xargs -n 1 < ${S}/cmdline | grep -vxF -e '${RTCONTAINERS_CMDLINE_WITHOUT}' | xargs)
    echo "setenv rtargs '$shipped ${RTCONTAINERS_CMDLINE_EXTRA}'" | cat - ${S}/boot.cmd > ${B}/rtcontainers.cmd
    mkimage -A arm64 -T script -C none -n rtcontainers -d ${B}/rtcontainers.cmd ${B}/rtcontainers.scr

    mkimage -A arm64 -T script -C none -n rtcontainers -d ${S}/boot-flight.cmd ${B}/rtcontainers-flight.scr
    echo "rtargs=$shipped $(cat ${S}/cmdline-flight) ${RTCONTAINERS_CMDLINE_EXTRA}" > ${B}/rtcontainers-slot.env
    echo "rtwatchdog=${RTCONTAINERS_WATCHDOG}" >> ${B}/rtcontainers-slot.env
    printf A33 | dd of=${B}/rtcontainers-slots.bin bs=4096 conv=sync
}

# The image renames it, since AMD's own script is deployed as boot.scr.
do_deploy() {
    install -m 0644 ${B}/rtcontainers*.scr ${B}/rtcontainers-slot.env ${B}/rtcontainers-slots.bin ${DEPLOYDIR}/
}
addtask deploy after do_compile before do_build
