name: tuning-quick
description: >-
  The preset tuning in a few minutes: a task that shares its core with a memory load, from a stock kernel to a
  tuned PREEMPT_RT one, and then without one setting at a time.
task: {period: 1ms, duration: 4s, policy: fifo, priority: 80, cpu: 1}
scenarios:
  - name: loaded
    kernel: stock
    instances: [{mode: bare}]
    loads: [{stressor: vm, options: [--vm-bytes, 16M, --vm-method, write64], cpus: [1]}]
    stages:
      kernel: [preempt-rt, governor]
      arguments: [skew-tick]
      system: [no-throttling, no-timer-migration, no-watchdog, no-rcu-stall, slow-vmstat, no-thp, no-mce-poll]
    ablate: [preempt-rt, skew-tick, no-throttling, no-watchdog]
