name: scale
description: >-
  Up to 256 rootless containers on one core, each doing 20 us of work every 25.6 ms, with releases spread over the
  period. Then the same released together, and Coppola's overloaded set-up, whose times are queueing.
task: {period: 25.6ms, iterations: 200, workload: addmul, size: 3333, policy: fifo, priority: 80, cpu: 1}
scenarios:
  - {name: rootless-1, instances: [{mode: rootless, count: 1, spread: true}]}
  - {name: rootless-10, instances: [{mode: rootless, count: 10, spread: true}]}
  - {name: rootless-16, instances: [{mode: rootless, count: 16, spread: true}]}
  - {name: rootless-20, instances: [{mode: rootless, count: 20, spread: true}]}
  - {name: rootless-32, instances: [{mode: rootless, count: 32, spread: true}]}
  - {name: rootless-50, instances: [{mode: rootless, count: 50, spread: true}]}
  - {name: rootless-64, instances: [{mode: rootless, count: 64, spread: true}]}
  - {name: rootless-80, instances: [{mode: rootless, count: 80, spread: true}]}
  - {name: rootless-100, instances: [{mode: rootless, count: 100, spread: true}]}
  - {name: rootless-128, instances: [{mode: rootless, count: 128, spread: true}]}
  - {name: rootless-256, instances: [{mode: rootless, count: 256, spread: true}]}
  - {name: simultaneous-32, instances: [{mode: rootless, count: 32}]}
  - name: overloaded-1
    task: &study {period: 1ms, sleep: relative, policy: other, warmup: 0, size: 100000}
    instances: [{mode: rootless}]
  - {name: overloaded-4, task: *study, instances: [{mode: rootless, count: 4}]}
  - {name: overloaded-8, task: *study, instances: [{mode: rootless, count: 8}]}
  - {name: overloaded-16, task: *study, instances: [{mode: rootless, count: 16}]}
