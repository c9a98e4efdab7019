SUMMARY = "The worked example, running from the first boot"
DESCRIPTION = "Make its archive first, with: make -C examples/pointing"
LICENSE = "MIT"
LIC_FILES_CHKSUM = "file://${COMMON_LICENSE_DIR}/MIT;md5=0835ade698e0bcf8506ecda2f7b4f302"

FILESEXTRAPATHS:prepend := "${THISDIR}/../../../pointing:"
SRC_URI = "\
    file://pointing.container;subdir=sources \
    file://pointing.tar;subdir=sources;unpack=0 \
"

S = "${WORKDIR}/sources"

inherit rtcontainers_application

RTCONTAINERS_TENANTS = "payload --memory 128M --device can0@500000"
