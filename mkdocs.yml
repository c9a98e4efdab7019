site_name: rtcontainers
site_dir: build/site
strict: true
use_directory_urls: false
theme: {name: readthedocs, highlightjs: false, navigation_depth: 2}
validation: {omitted_files: warn, anchors: warn}
nav:
  - index.md
  - tutorial.md
  - Measuring: [install.md, doctor.md, own-program.md, applications.md, experiments.md, workloads.md, loads.md, sweeps.md, events.md, targets.md, gpio.md]
  - Judging: [summary.md, report.md, compare.md, importing.md, python.md, gate.md, evidence.md, plan.md, bound.md, spikes.md, tuning.md, counters.md]
  - Flying: [deploy.md, handover.md, trusted-program.md, cards.md, yocto.md, flash.md, board.md, own-board.md, flight.md]
  - Explanations: [emulation.md, quick-image.md, admission.md, isolation.md, threats.md, kernel.md, scale.md, interference.md, hypervisors.md, status.md, how-it-works.md]
  - Reference: [commands.md, keys.md, programs.md, catalogue.md, run-folder.md, records.md, api.md, rt-monitor.md, evl-budgets.md]
