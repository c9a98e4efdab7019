name: interference-quick
description: >-
  A few cells of the preset interference, on one core, to see the method work in QEMU. The virtual clock prunes the
  unpinned cells, which --clock host runs.
task: {period: 10ms, cpu: 1, policy: rr, priority: 80, warmup: 2}
scenarios:
  - name: pi
    instances: &victim
      - name: victim
        mode: bare
        task: &short
          {workload: attitude, size: 1000, duration: 500ms, budget: 2ms, counters: [cpu_ns, migrations, l2d_refill]}
    aggressors: [{name: pi, mode: bare, split: [size, budget], task: {workload: pi}}]
    sweep:
      task.policy: [deadline, rr]
      aggressors.pi.count: [1, 4, 8]
      work:
        1ms: {aggressors.pi.task.size: 28571, aggressors.pi.task.budget: 1028us}
        3ms: {aggressors.pi.task.size: 85714, aggressors.pi.task.budget: 3085us}
  - name: strided
    instances: *victim
    aggressors: &strided
      - {name: strided, mode: bare, count: 4, split: [size], task: {workload: strided, size: 8192, budget: 100us}}
    sweep:
      aggressors.strided.count: [1, 8]
      aggressors.strided.task.size: [256, 8192]
  - name: placement
    instances: *victim
    aggressors: *strided
    sweep:
      kernel: [stock, rt]
      task.policy: [deadline, rr, fifo]
      cpus: {unpinned: {task.cpu: null}, same: {}}
  - name: clones
    instances: [{name: clone, mode: bare, task: *short}]
    sweep:
      instances.clone.mode: [bare, rootless]
      instances.clone.files: [shared, copied]
      instances.clone.count: [1, 4]
  - name: alone
    repetitions: 2
    task: {period: 125ms, policy: deadline}
    instances: [{name: victim, mode: bare, task: {<<: *short, duration: 4s}}]
    sweep:
      job:
        empty: {instances.victim.task.workload: empty}
        sum: {instances.victim.task.workload: sum, instances.victim.task.size: 32768}
        attitude: {}
findings:
  - claim: Beside pi aggressors, the victim's time depends on how many they are, and hardly on their total work.
    see: Sweeps, mean execution time of pi, in both orientations.
    not_emulated: Beck traces it to L2 refills, and QEMU models no cache.
  - claim: Beside strided loads, the victim's time follows its L2 refills, at about 10 µs for every 10 aggressors.
    see: Sweeps, mean execution time and the counter l2d_refill of strided.
    not_emulated: QEMU models no cache or bus, and has no counter for either.
  - claim: Applications that share their files run about twice as fast as those with copies.
    see: Sweeps, mean execution time and the counter l2d_refill of clones.
    not_emulated: The gain comes from sharing L2 lines. QEMU shows only the memory that copies take.
  - claim: Under SCHED_DEADLINE, aggressors lose steps when their budget does not cover the overhead. Under SCHED_RR they do not.
    see: Sweeps, executed steps of pi and strided.
    not_emulated: The budgets are sized for a Cortex-A53, so steps lost here follow from QEMU's speed.
  - claim: Under SCHED_DEADLINE the aggressors migrate far more than under SCHED_RR, and the victim hardly at all.
    see: Sweeps, migrations.
    not_emulated: The virtual clock allows one core. On the host clock, the host's scheduler decides which core is free.
  - claim: PREEMPT_RT changes the victim's mean execution time by less than 1%.
    see: Sweeps, mean execution time by kernel. It includes the system calls that read the counters, and the virtual clock compares only instructions.
  - claim: Wake-ups drift by 40 µs in 15,000 steps while the clock is being synchronised, and otherwise do not.
    see: Step by step, drift and period error.
    not_emulated: The guest has no oscillator to drift and no time server. Its plots show only the second half of the claim.
  - claim: The preemption indicator, execution time less CPU time, stays flat while nothing outranks the victim.
    see: Step by step, preemption indicator.
