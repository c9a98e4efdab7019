# Regions and bridges for the FPGA manager.
header:
  version: 14

local_conf_header:
  fpga: |
    SRC_URI:append:pn-linux-evl = " file://fpga.cfg"
