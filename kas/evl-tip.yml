# The tip of upstream's 6.12 branch, for when a rebase has removed the pinned commit. Not reproducible,
# and it may need a newer libevl.
header:
  version: 14

local_conf_header:
  evl-tip: |
    LINUX_EVL_MIRROR = ""
    LINUX_EVL_BRANCH = "branch=v6.12.y-cip-evl-rebase"
    SRCREV:pn-linux-evl = "${AUTOREV}"
