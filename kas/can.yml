# SocketCAN, with the ZynqMP's controllers.
header:
  version: 14

local_conf_header:
  can: |
    SRC_URI:append:pn-linux-evl = " file://can.cfg"
