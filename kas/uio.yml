# /dev/uio*, for each node of the device tree that is compatible with generic-uio.
header:
  version: 14

local_conf_header:
  uio: |
    SRC_URI:append:pn-linux-evl = " file://uio.cfg"
    RTCONTAINERS_CMDLINE_EXTRA:append = " uio_pdrv_genirq.of_id=generic-uio"
