name: isolation
description: >
  A tenant's task beside a stranger's container that spins: with no reservations, then with both admitted.
  Then, with the task still protected, a tenant that forks without end, one that exhausts its memory,
  one that asks for more than is left, one that floods the core with timers, and one that tries to escape
  its budget: through priority inheritance, and by holding the kernel's locks while it is throttled.
profile: full
task: {period: 1ms, iterations: 2000, workload: addmul, size: 20000, policy: deadline, budget: 300us, cpu: 1}
tenants:
  - {name: owner, allowance: 30%}
  - {name: stranger, allowance: 90%}
  - {name: confined, allowance: 30%, background: 2%, pause: 200us}
scenarios:
  # A tenant has no real-time priority, so without a reservation both are ordinary processes.
  - name: unprotected
    task: {policy: other}
    instances: &victim [{name: victim, mode: rootless, tenant: owner}]
    loads:
      - &spinner {command: [sh, -c, "while :; do :; done"], mode: rootless, tenant: stranger, cpus: [1]}
  - name: protected
    instances: *victim
    loads:
      - &admitted {<<: *spinner, reservation: {period: 1ms, budget: 300us}}
  # On a board, only a reservation lets a tenant onto the victim's core. Its children follow it there.
  - name: fork-bomb
    instances: *victim
    loads:
      - &hostile
        stressor: fork
        options: [--fork-max, 1000]
        expect: process-limit
        mode: rootless
        tenant: stranger
        cpus: [1]
        reservation: {period: 1ms, budget: 100us}
  - name: memory-hog
    instances: *victim
    loads:
      - {<<: *hostile, stressor: bigheap, options: [], expect: memory-limit}
  # Both requests fit the stranger's allowance. It is the core that has too little left.
  - name: over-asking
    instances: *victim
    loads:
      - *admitted
      - {<<: *spinner, reservation: {period: 1ms, budget: 500us}, expect: refusal}
  - name: timers
    instances: *victim
    loads:
      - {<<: *hostile, stressor: timerfd, options: [--timerfd-freq, 100000], expect: null}
  - name: inheritance
    instances: *victim
    loads:
      - &hog
        command: [rt-hog, inheritance]
        tenant: confined
        cpus: [1]
        reservation: {period: 250us, budget: 75us}
  # This victim needs the kernel's locks itself. The second request would sit on one for up to 20 ms.
  - name: kernel-locks
    task: {workload: pages, size: 16}
    instances: *victim
    loads:
      - {<<: *hog, command: [rt-hog, locks], reservation: {period: 250us, budget: 50us}}
      - <<: *hog
        command: [rt-hog, locks]
        reservation: {period: 20ms, deadline: 1ms, budget: 100us}
        expect: refusal
