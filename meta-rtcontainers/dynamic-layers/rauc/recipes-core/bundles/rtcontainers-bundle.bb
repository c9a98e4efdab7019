SUMMARY = "A signed update to the flight image"
DESCRIPTION = "Holds the root of rtcontainers-flight-image. RAUC_KEY_FILE and RAUC_CERT_FILE sign it."
LICENSE = "MIT"

inherit bundle

COMPATIBLE_MACHINE = "zynqmp"

# As in files/flight/etc/rauc/system.conf.
RAUC_BUNDLE_COMPATIBLE = "rtcontainers-zcu102"
RAUC_BUNDLE_FORMAT = "verity"
RAUC_BUNDLE_SLOTS = "rootfs"
RAUC_SLOT_rootfs = "rtcontainers-flight-image"
RAUC_SLOT_rootfs[fstype] = "ext4"
