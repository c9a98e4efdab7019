SUMMARY = "Turns Quadlet units and their images into what a first boot deploys"
DESCRIPTION = "The part of rtcbench that rtcontainers_application.bbclass runs."
LICENSE = "MIT"
LIC_FILES_CHKSUM = "file://${COMMON_LICENSE_DIR}/MIT;md5=0835ade698e0bcf8506ecda2f7b4f302"

DEPENDS = "python3-annotated-types-native python3-pydantic-core-native python3-pydantic-native python3-pyyaml-native python3-typing-extensions-native"

FILESEXTRAPATHS:prepend := "${THISDIR}/../../..:"
SRC_URI = "file://bench/rtcbench;subdir=sources"

S = "${WORKDIR}/sources"

inherit python3-dir
inherit_defer native

do_install() {
    cd ${S}/bench
    find rtcbench -name '*.py' -exec install -D -m 0644 {} ${D}${PYTHON_SITEPACKAGES_DIR}/{} \;
}
