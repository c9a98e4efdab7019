SUMMARY = "Configuration for a read-only system in two slots"
DESCRIPTION = "Installs the layer's files/flight tree, and the certificates that RAUC trusts."
LICENSE = "MIT"
LIC_FILES_CHKSUM = "file://${COMMON_LICENSE_DIR}/MIT;md5=0835ade698e0bcf8506ecda2f7b4f302"

# Certificates in PEM form, as text.
RTCONTAINERS_KEYRING ??= ""

FILESEXTRAPATHS:prepend := "${THISDIR}/../../../../files:"
SRC_URI = "file://flight"

S = "${WORKDIR}/flight"

inherit features_check rtcontainers_dtb

PACKAGE_ARCH = "${MACHINE_ARCH}"
REQUIRED_DISTRO_FEATURES = "systemd"

# nooelint: oelint.task.nocopy - install cannot copy a tree
do_install() {
    cp -RP ${S}/. ${D}
    sed -i 's/^compatible=.*/compatible=${RTCONTAINERS_DTB}/' ${D}${sysconfdir}/rauc/system.conf
    install -d ${D}${datadir}/rtcontainers
    case '${RTCONTAINERS_KEYRING}' in
    *'PRIVATE KEY'*) bbfatal "RTCONTAINERS_KEYRING must hold certificates, and no private key." ;;
    *'BEGIN CERTIFICATE'*) echo '${RTCONTAINERS_KEYRING}' > ${D}${datadir}/rtcontainers/keyring.pem ;;
    '') bbwarn "This system will install no update. Set RTCONTAINERS_KEYRING." ;;
    *) bbfatal "RTCONTAINERS_KEYRING must hold the text of a certificate in PEM form." ;;
    esac
    chmod -R u=rwX,go=rX ${D}
}

FILES:${PN} += "/"

RDEPENDS:${PN} += "e2fsprogs-e2fsck rtcontainers-config"
RPROVIDES:${PN} += "virtual-rauc-conf"
