# Run the layer's runtime tests over SSH, on the booted board that TEST_TARGET_IP names.
# It takes a key from your SSH agent. Build the image first.
header:
  version: 14

local_conf_header:
  testimage: |
    TEST_TARGET = "simpleremote"
    # The class refuses to start without this, though only its package feed tests use it.
    TEST_SERVER_IP = "127.0.0.1"

task: testimage

env:
  TEST_TARGET_IP: ""
