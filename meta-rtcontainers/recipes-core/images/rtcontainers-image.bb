SUMMARY = "An SD card image that runs and measures real-time containers on a ZCU102"
DESCRIPTION = "A console image with Podman, a real-time kernel and everything that rtcbench needs."
LICENSE = "MIT"

RTCONTAINERS_WKS ??= "rtcontainers-sd.wks"

IMAGE_FEATURES += "ssh-server-openssh"
IMAGE_INSTALL = "\
    ${CORE_IMAGE_EXTRA_INSTALL} \
    kernel-modules \
    packagegroup-core-boot \
    packagegroup-rtcontainers-bench \
"
IMAGE_LINGUAS = ""

# wic.qemu-sd is the same card, padded to a power of two for AMD's QEMU.
IMAGE_FSTYPES = "wic wic.bmap wic.qemu-sd"

inherit core-image rtcontainers_dtb rtcontainers_login testimage

COMPATIBLE_MACHINE = "zynqmp"

# AMD's machine sets the list, which would hide WKS_FILE.
WKS_FILE = "${RTCONTAINERS_WKS}"
WKS_FILES = "${WKS_FILE}"

# Linux gets the device tree of its own source. AMD's, in boot.bin, is written for AMD's drivers.
IMAGE_BOOT_FILES = "boot.bin Image ${RTCONTAINERS_DTB};system.dtb rtcontainers.scr;boot.scr"
do_image_wic[depends] += "rtcontainers-boot-script:do_deploy virtual/boot-bin:do_deploy virtual/kernel:do_deploy"

TEST_SUITES = "rtcontainers"
