# remoteproc and RPMsg for the Cortex-R5 cores.
header:
  version: 14

local_conf_header:
  r5: |
    SRC_URI:append:pn-linux-evl = " file://r5.cfg"
