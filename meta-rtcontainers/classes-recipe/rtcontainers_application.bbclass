# Makes a package with which the first boot runs a set of Quadlet units, with no network. An image takes one such package.
# Fetch the units, and their archives with unpack=0, into S.

# The units' files, in the order in which they start.
RTCONTAINERS_UNITS ??= "${BPN}.container"
# Tenants, divided by ';', each with its options of `rt-tenant add`. The first runs any unit that names none.
RTCONTAINERS_TENANTS ??= ""
# Recipes that inherit image-oci, each as RECIPE:TAG. A unit names one as Image=localhost/RECIPE.
RTCONTAINERS_IMAGES ??= ""

inherit python3native

DEPENDS += "rtcontainers-bake-native"
PACKAGE_ARCH = "${MACHINE_ARCH}"

do_install[depends] += "${@' '.join(each.split(':')[0] + ':do_image_complete' for each in d.getVar('RTCONTAINERS_IMAGES').split())}"
do_install() {
    cd ${S}
    for image in ${RTCONTAINERS_IMAGES}; do
        ln -sf ${DEPLOY_DIR_IMAGE}/$(echo $image | tr : -)-oci.tar $(echo $image | cut -d : -f 1).tar
    done
    ${PYTHON} -m rtcbench.deploy.bake ${D} ${RTCONTAINERS_UNITS} ${@' '.join(__import__('shlex').quote('--tenant=' + each) for each in d.getVar('RTCONTAINERS_TENANTS').split(';') if each.strip())}
}

FILES:${PN} += "${datadir}/rtcontainers/applications"

RDEPENDS:${PN} += "packagegroup-rtcontainers"
