# /dev/i2c-*, and AXI IIC.
header:
  version: 14

local_conf_header:
  i2c: |
    SRC_URI:append:pn-linux-evl = " file://i2c.cfg"
