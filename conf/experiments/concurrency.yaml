name: concurrency
description: >-
  Coppola's pairs and triple, released together on one core as there. Its workload takes 0.6 ms here, so
  the period is 2.5 ms to leave room for three. A later task's wake-up is the earlier ones' work.
task: {period: 2.5ms, iterations: 5000, workload: addmul, size: 100000, policy: fifo, priority: 80, cpu: 1}
scenarios:
  - name: rootful-2
    instances: [{mode: rootful, count: 2}]
  - name: rootless-2
    instances: [{mode: rootless, count: 2}]
  - name: rootful-rootless
    instances: [{mode: rootful}, {mode: rootless}]
  - name: rootful-rootless-2
    instances: [{mode: rootful}, {mode: rootless, count: 2}]
