FILESEXTRAPATHS:prepend:rtcontainers := "${THISDIR}/files:"

SRC_URI:append:rtcontainers = " ${@bb.utils.contains('DISTRO_FEATURES', 'rauc', 'file://flight.cfg', '', d)}"
