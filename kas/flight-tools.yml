# With flight.yml: the same system, and what rtcbench needs to measure it.
header:
  version: 14

local_conf_header:
  flight-tools: |
    IMAGE_INSTALL:append:pn-rtcontainers-flight-image = " packagegroup-rtcontainers-bench"
