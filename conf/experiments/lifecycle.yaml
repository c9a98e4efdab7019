name: lifecycle
description: >
  A tenant's 1 kHz loop with 1 MiB of state, while other containers come and go, and then while it is
  restarted, while it hands over to a new version, and while new versions fail in each way that they can.
profile: full
task: {period: 1ms, duration: 4s, policy: deadline, budget: 300us, cpu: 1}
tenants: [{name: payload, allowance: 30%}]
scenarios:
  - name: neighbours
    task: {duration: 6s}
    instances:
      - &loop {name: loop, mode: rootless, tenant: payload, program: {file: "rtcbench:loop", measure: header}}
      - name: other
        mode: rootless
        task: {policy: other}
        program: {file: "rtcbench:loop", threads: {}, command: [--period, 10ms]}
    events:
      - {at: 200ms, every: 2800ms, do: start, instance: other}
      - {at: 1200ms, every: 2800ms, times: 2, do: exec, instance: other, command: [/rt-loop, --check]}
      - {at: 2000ms, every: 2800ms, times: 2, do: stop, instance: other}
  # As for a program without rt-handover.h: the new container waits, ready, for the old program to end.
  - name: restart
    instances: [*loop]
    events: [{at: 1s, do: restart, instance: loop}]
  - name: handover
    task: {duration: 6s}
    instances: &handing [{<<: *loop, program: {file: "rtcbench:loop", measure: header, handover: true}}]
    events: [{at: 500ms, every: 2500ms, do: update, instance: loop, program: {file: "rtcbench:loop"}}]
  - name: bad-update
    task: {duration: 13s}
    instances: *handing
    events:
      - &bad
        at: 500ms
        do: update
        instance: loop
        expect: failure
        program: {file: "rtcbench:loop", command: [--fail, start]}
      - {<<: *bad, at: 2500ms, program: {file: "rtcbench:loop", command: [--fail, layout]}}
      - {<<: *bad, at: 4500ms, program: {file: "rtcbench:loop", command: [--fail, refuse]}}
      - {<<: *bad, at: 6500ms, program: {file: "rtcbench:loop", command: [--fail, crash]}}
      - {<<: *bad, at: 8500ms, program: {file: "rtcbench:loop", command: [--fail, late]}}
      - {<<: *bad, at: 10500ms, program: {file: "rtcbench:loop", command: [--fail, hang]}}
