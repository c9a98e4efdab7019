# The flight image in place of the bench's. Its update is the target rtcontainers-bundle.
header:
  version: 14

target: rtcontainers-flight-image

env:
  RTCONTAINERS_KEYRING: ""

repos:
  meta-rauc:
    url: https://github.com/rauc/meta-rauc.git
    commit: 7f1826e38c532792d0de3a8afd547a8ea6823e61
    path: build/layers/meta-rauc

local_conf_header:
  flight: |
    DISTRO_FEATURES:append = " rauc"
    PREFERRED_RPROVIDER_virtual-rauc-conf = "rtcontainers-flight"
    RAUC_KEY_FILE ?= "${TOPDIR}/signing/key.pem"
    RAUC_CERT_FILE ?= "${TOPDIR}/signing/certificate.pem"
