SUMMARY = "An SD card image with a read-only root in two slots, and a partition for data"
DESCRIPTION = "Runs real-time containers, and installs signed system updates. It has no tools for measuring."
LICENSE = "MIT"

RTCONTAINERS_FLIGHT_WKS ??= "rtcontainers-flight.wks"

IMAGE_FEATURES += "read-only-rootfs ${@'ssh-server-openssh' if d.getVar('RTCONTAINERS_SSH_KEY') else ''}"
IMAGE_INSTALL = "\
    ${CORE_IMAGE_EXTRA_INSTALL} \
    packagegroup-core-boot \
    packagegroup-rtcontainers \
    rauc \
    rtcontainers-flight \
"
IMAGE_LINGUAS = ""
# That service would call every boot good.
BAD_RECOMMENDATIONS += "rauc-mark-good"
# A read-only root would lose this package, and newuidmap with it.
ROOTFS_RO_UNNEEDED:remove = "shadow"

# The bundle takes the ext4.
IMAGE_FSTYPES = "ext4 wic wic.bmap"
IMAGE_OVERHEAD_FACTOR = "1.1"

inherit core-image rtcontainers_dtb rtcontainers_login

COMPATIBLE_MACHINE = "zynqmp"

WKS_FILE = "${RTCONTAINERS_FLIGHT_WKS}"
WKS_FILES = "${WKS_FILE}"

IMAGE_BOOT_FILES = "boot.bin rtcontainers-flight.scr;boot.scr"
do_image_wic[depends] += "virtual/boot-bin:do_deploy"
do_rootfs[depends] += "rtcontainers-boot-script:do_deploy virtual/kernel:do_deploy"

ROOTFS_POSTPROCESS_COMMAND += "rtcontainers_fill_slot"
rtcontainers_fill_slot() {
    if ${@bb.utils.contains_any('IMAGE_FEATURES', 'debug-tweaks empty-root-password serial-autologin-root', 'true', 'false', d)}; then
        bbfatal "A flight image has no open login. Leave out kas/autologin.yml and debug-tweaks."
    fi
    # The boot script loads these from the slot. What AMD's machine puts here belongs to its own script.
    rm -rf ${IMAGE_ROOTFS}/boot
    install -D -m 0644 ${DEPLOY_DIR_IMAGE}/Image ${IMAGE_ROOTFS}/boot/Image
    install -m 0644 ${DEPLOY_DIR_IMAGE}/${RTCONTAINERS_DTB} ${IMAGE_ROOTFS}/boot/system.dtb
    install -m 0644 ${DEPLOY_DIR_IMAGE}/rtcontainers-slot.env ${IMAGE_ROOTFS}/boot/slot.env
}

# read-only-rootfs has sshd make a new host key at every boot, but changes to /etc are kept here.
# The data partition hides rt's home, and so the keys in it.
IMAGE_PREPROCESS_COMMAND += "rtcontainers_flight_sshd"
rtcontainers_flight_sshd() {
    rm -f ${IMAGE_ROOTFS}${sysconfdir}/default/ssh
    keys=${IMAGE_ROOTFS}${localstatedir}/lib/rt/.ssh/authorized_keys
    if [ -f $keys ]; then
        install -D -m 0644 $keys ${IMAGE_ROOTFS}${sysconfdir}/ssh/keys/rt
        sed -i '1i AuthorizedKeysFile .ssh/authorized_keys ${sysconfdir}/ssh/keys/%u' ${IMAGE_ROOTFS}${sysconfdir}/ssh/sshd_config
    fi
}
