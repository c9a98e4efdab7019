# nooelint: oelint.var.mandatoryvar.SRC_URI - its source is the image
SUMMARY = "A signed update to the flight image"
DESCRIPTION = "Holds the root of rtcontainers-flight-image. RAUC_KEY_FILE and RAUC_CERT_FILE sign it."
LICENSE = "MIT"

inherit bundle rtcontainers_dtb

COMPATIBLE_MACHINE = "zynqmp"

RAUC_BUNDLE_COMPATIBLE = "${RTCONTAINERS_DTB}"
RAUC_BUNDLE_FORMAT = "verity"
RAUC_BUNDLE_SLOTS = "rootfs"
RAUC_SLOT_rootfs = "rtcontainers-flight-image"
RAUC_SLOT_rootfs[fstype] = "ext4"
