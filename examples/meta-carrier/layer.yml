# The layer and its choices, without its machine. gen-machine-conf runs in this, before that machine exists.
header:
  version: 14

repos:
  rtcontainers:
    layers:
      examples/meta-carrier:

local_conf_header:
  carrier: |
    RTCONTAINERS_DTB = "zynqmp-carrier.dtb"
    RTCONTAINERS_FLIGHT_WKS = "carrier-flight.wks"
    CORE_IMAGE_EXTRA_INSTALL += "pointing"
