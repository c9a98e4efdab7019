FILESEXTRAPATHS:prepend := "${THISDIR}/files:"

SRC_URI += "\
    file://carrier.cfg \
    file://zynqmp-carrier.dts;subdir=git/arch/arm64/boot/dts/xilinx \
"
