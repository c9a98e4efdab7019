# The flight image in place of the bench's. Its update is the target rtcontainers-bundle.
header:
  version: 14

target: rtcontainers-flight-image

env:
  RTCONTAINERS_KEYRING: ""

repos:
  meta-rauc:
    url: https://github.com/rauc/meta-rauc.git
    branch: scarthgap
    commit: a0f4a8b9986954239850b9d4256c003c91e6b931
    path: build/layers/meta-rauc

local_conf_header:
  flight: |
    DISTRO_FEATURES:append = " rauc"
    PREFERRED_RPROVIDER_virtual-rauc-conf = "rtcontainers-flight"
    # Without its error manager, the PMU firmware ignores the watchdog.
    ESW_CFLAGS:append:pn-pmu-firmware = " -DENABLE_EM"
    RAUC_KEY_FILE ?= "${TOPDIR}/signing/key.pem"
    RAUC_CERT_FILE ?= "${TOPDIR}/signing/certificate.pem"
