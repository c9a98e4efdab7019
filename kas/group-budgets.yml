# Budgets for groups of real-time tasks, for experiments with `group_budgets`.
# The cpu controller moves to cgroup v1, which alone can set them. So Podman's --cpus and
# `rt-tenant --background` do nothing here.
header:
  version: 14

local_conf_header:
  group-budgets: |
    SRC_URI:append:pn-linux-evl = " file://group-budgets.cfg"
    RTCONTAINERS_CMDLINE_EXTRA:append = " rtcontainers.group_budgets"
    RTCONTAINERS_CMDLINE_WITHOUT = "cgroup_no_v1=all"
