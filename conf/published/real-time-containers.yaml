# Published execution times in milliseconds, spelt as in their source. A list gives each container's.
# A report sets them beside any scenario that repeats a case: this work on one core, with no load.
workload: addmul
size: 100000
notes:
  - >-
    Coppola's listing never applies SCHED_FIFO, so its figures are probably those of Linux's ordinary
    scheduler, where a job's time includes the turns of other containers. It ran an EVL kernel, and slept
    for 1 ms after each job instead of keeping a period.
  - >-
    Coppola's rows are from C. Coppola, A Systematic Evaluation of MPSoC-enabled Real-Time Containers
    for Space Environment Applications (Naples Federico II with DLR, 2025). A list gives each container.
platforms:
  - name: study, emulated, host clock
    caution: Emulated times on the host clock are mostly the speed and the noise of the computer that ran QEMU.
    cases:
      - {modes: {bare: 1}, mean: "0.543", sd: "0.31", maximum: about 5}
      - {modes: {rootful: 1}, median: "0.975", mean: "1.823", sd: "4.91", maximum: "154"}
      - {modes: {rootless: 1}, median: "1.007", mean: "1.474", sd: "2.81", maximum: "128"}
      - {modes: {rootful: 2}, median: "0.62", mean: "1.27, 1.37", maximum: "193, 226"}
      - {modes: {rootless: 2}, median: "0.63", mean: "1.54, 1.43", maximum: "395, 219"}
      - {modes: {rootful: 1, rootless: 2}, mean: "2.01, 3.34, 3.58", sd: "10.1, 12.0, 15.3", maximum: "263, 376, 431"}
      - {modes: {rootless: 10}, mean: about 10}
      - {modes: {rootless: 16}, mean: about 16}
      - {modes: {rootless: 20}, mean: about 20}
      - {modes: {rootless: 32}, mean: about 32, p99: "235"}
      - {modes: {rootless: 50}, mean: about 50, p99: "350"}
      - {modes: {rootless: 64}, mean: about 64, p99: "470"}
  - name: study, ZCU102 board
    board: ZCU102
    cases:
      - {modes: {bare: 1}, median: "0.510", mean: "0.5058", maximum: "0.551"}
      - {modes: {rootful: 1}, median: "0.511", mean: "0.5069", maximum: "0.718"}
      - {modes: {rootless: 1}, median: "0.511", mean: "0.5074", maximum: "0.668"}
