# Upstream's release tags in place of the pinned commits: an older kernel, and the libevl of its ABI.
# It has no policy quota, which that kernel miscounts, and may have a regression that added about 12% to
# the worst latency on arm64. Do not combine this with evl-tip.yml or evl-mirror.yml.
header:
  version: 14

local_conf_header:
  evl-tag: |
    LINUX_EVL_MIRROR = ""
    SRCREV:pn-linux-evl = "v6.12.85-cip22-evl4-rebase"
    SRC_URI:append:pn-linux-evl = " file://no-quota.cfg"
    SRCREV:pn-libevl = "r59"
    PV:pn-libevl = "0.59+git"
