name: interference
description: >-
  T. Beck, Linux applications on a multicore processor in space (ISAE-SUPAERO, ONERA and Airbus, 2023): what
  neighbours cost an attitude controller. It takes about a week on a board. For QEMU, use interference-quick.
profile: full
repetitions: 50
task: {period: 10ms, cpu: null, policy: rr, priority: 80}
scenarios:
  - name: pi
    instances: &victim
      - name: victim
        mode: bare
        task: &short
          workload: attitude
          size: 1000
          duration: 8s
          budget: 1ms
          counters: [cpu_ns, migrations, l1d_access, l1d_refill, l2d_access, l2d_refill, mem_access, bus_access]
    aggressors: [{name: pi, mode: bare, split: [size, budget], task: {workload: pi}}]
    sweep:
      task.policy: [deadline, rr]
      aggressors.pi.count: &counts [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 20, 30, 40, 50, 60, 70, 80]
      # All aggressors together. Beck's term costs 35 ns and has a budget of 36 ns.
      work:
        1ms: {aggressors.pi.task.size: 28571, aggressors.pi.task.budget: 1028us}
        2ms: {aggressors.pi.task.size: 57142, aggressors.pi.task.budget: 2057us}
        3ms: {aggressors.pi.task.size: 85714, aggressors.pi.task.budget: 3085us}
        5ms: {aggressors.pi.task.size: 142857, aggressors.pi.task.budget: 5142us}
        7ms: {aggressors.pi.task.size: 200000, aggressors.pi.task.budget: 7200us}
        8ms: {aggressors.pi.task.size: 228571, aggressors.pi.task.budget: 8228us}
        10ms: {aggressors.pi.task.size: 285714, aggressors.pi.task.budget: 10285us}
        15ms: {aggressors.pi.task.size: 428571, aggressors.pi.task.budget: 15428us}
        20ms: {aggressors.pi.task.size: 571428, aggressors.pi.task.budget: 20571us}
        25ms: {aggressors.pi.task.size: 714285, aggressors.pi.task.budget: 25714us}
        30ms: {aggressors.pi.task.size: 857142, aggressors.pi.task.budget: 30857us}
  - name: strided
    instances: *victim
    aggressors: &strided
      - {name: strided, mode: bare, split: [size], task: {workload: strided, size: 8192, budget: 100us}}
    sweep:
      task.policy: [deadline, rr]
      aggressors.strided.count: *counts
      # Beck stops at 8,192 lines, which is half of L2.
      aggressors.strided.task.size: [256, 512, 1024, 2048, 3072, 4096, 6144, 8192, 16384, 32768]
  # Beck pins nothing and has no containers. This and the next ask whether either matters.
  - name: placement
    repetitions: 10
    instances: *victim
    aggressors: *strided
    sweep:
      kernel: [stock, rt]
      task.policy: [deadline, rr, fifo]
      cpus:
        unpinned: {}
        same: {task.cpu: 1}
        apart: {task.cpu: 1, aggressors.strided.task.cpu: 2}
      aggressors.strided.count: [1, 4, 10, 40]
  - name: contained
    repetitions: 10
    instances: [{name: clone, mode: bare, task: *short}]
    sweep:
      instances.clone.mode: [bare, rootful, rootless]
      instances.clone.files: [shared, copied]
      instances.clone.count: [1, 2, 4, 8, 16, 30]
  # Beck's long form: 16,000 steps at 8 Hz.
  - name: alone
    repetitions: 3
    task: &long {period: 125ms, policy: deadline}
    instances: [{name: victim, mode: bare, task: {<<: *short, duration: 2000s}}]
    sweep:
      kernel: [stock, rt]
      job:
        empty: {instances.victim.task.workload: empty}
        sum: {instances.victim.task.workload: sum, instances.victim.task.size: 32768}
        attitude: {}
  - name: clones
    repetitions: 1
    task: *long
    instances: [{name: clone, mode: bare, task: {<<: *short, duration: 2000s}}]
    sweep:
      instances.clone.files: [shared, copied]
      instances.clone.count:
        [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30]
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
