name: tuning
description: >-
  The Vienna thesis on tuning a real-time guest under KVM, with its five stages of ten minutes each. It had no load and
  never measured a setting alone, so a second series adds both, without the guest. The isolation settings need
  a second core: in QEMU, add --clock host.
profile: full
task: {period: 1ms, duration: 600s, policy: fifo, priority: 80, cpu: 1}
findings:
  - claim: Tuning the host cuts a KVM guest's highest wake-up from 708 to 17 µs, which is 1.6 times bare metal's.
    see: Tuning, the stages of vm; Results, native.
    not_emulated: The virtual clock has one core, so none can be isolated, and the host clock shows only noise.
  - claim: Most of that comes from an isolated core and a PREEMPT_RT host, and the last stage only narrows the spread.
    see: Tuning, the highest wake-up of each second.
    not_emulated: QEMU has no idle states, clock scaling or TLB whose cost a setting could remove.
scenarios:
  - {name: native, instances: [{mode: bare}]}
  - name: vm
    kernel: stock
    instances: [{mode: kvm}]
    stages:
      isolation: [isolcpus]
      kernel: [preempt-rt, governor, idle-states, no-smt]
      arguments: &arguments
        [rcu-nocbs, rcu-nocb-poll, nohz-full, boot-irqaffinity, skew-tick, no-audit, no-mitigations, no-cpuidle,
         x86-idle-poll, x86-tsc, x86-no-pstate, x86-no-cstates, x86-no-ple, x86-iommu]
      system:
        [service-affinity, thread-affinity, irq-affinity, vcpu-fifo, no-throttling, no-timer-migration,
         workqueue-affinity, no-watchdog, no-rcu-stall, stop-services, no-mce-poll]
      guest: [vm-hugepages, lapic-timer-advance]
  - name: loaded
    kernel: stock
    instances: [{mode: bare}]
    loads: [{stressor: vm, options: [--vm-bytes, 16M, --vm-method, write64], cpus: [1]}]
    stages:
      isolation: [isolcpus]
      kernel: [preempt-rt, governor, idle-states]
      arguments: *arguments
      system:
        [service-affinity, thread-affinity, irq-affinity, no-throttling, no-timer-migration, workqueue-affinity,
         no-watchdog, no-rcu-stall, stop-services, slow-vmstat]
    ablate:
      [isolcpus, preempt-rt, governor, idle-states, rcu-nocb-poll, nohz-full, no-mitigations, service-affinity,
       thread-affinity, irq-affinity, no-throttling, no-timer-migration, workqueue-affinity, no-watchdog, slow-vmstat]
