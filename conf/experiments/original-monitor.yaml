name: original-monitor
description: >-
  Coppola's monitor (a relative sleep, the ordinary scheduler, no warm-up) beside the corrected one, on the
  same workload. With a busy neighbour, the first shows spikes that belong to the method and not to the container.
task: {period: 1ms, iterations: 5000, workload: addmul, size: 100000, policy: fifo, priority: 80, cpu: 1}
scenarios:
  - name: original-bare
    task: &original {sleep: relative, policy: other, warmup: 0}
    instances: [{mode: bare}]
  - name: original-rootless
    task: *original
    instances: [{mode: rootless}]
  - name: original-rootless-busy
    task: *original
    instances: [{mode: rootless}]
    loads: &busy [{stressor: cpu, options: [--cpu-method, int64], cpus: [1]}]
  - name: corrected-bare
    instances: [{mode: bare}]
  - name: corrected-rootless
    instances: [{mode: rootless}]
  - name: corrected-rootless-busy
    instances: [{mode: rootless}]
    loads: *busy
