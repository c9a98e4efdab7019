# SPI controllers, and /dev/spidev*.
header:
  version: 14

local_conf_header:
  spi: |
    SRC_URI:append:pn-linux-evl = " file://spi.cfg"
