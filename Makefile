# Each target first installs what it lacks. ARGS is passed on to rtcbench or pytest.
BIN := .venv/bin
PRESET ?= containers
IMAGE ?= quick
TARGET ?= qemu
PYTEST := $(BIN)/pytest -rfExs
LONG := $(PYTEST) -m long -s
RTCBENCH := $(BIN)/rtcbench

# The long tests are grouped by their folder in bench/tests. A folder that is not named here is in `runs`.
FOLDERS_analysis := bound gate plan spikes
FOLDERS_isolation := admit guests loads program
FOLDERS_system := doctor layer monitor targets tuning
FOLDERS_kernel := kernel
FOLDERS_updates := deploy
FOLDERS_cards := cards
NAMED := analysis isolation system kernel updates cards
GROUPS := $(NAMED) runs

.DEFAULT_GOAL := help
.PHONY: $(shell sed -n 's/^\([a-z-]*\):.*/\1/p' Makefile)

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-15s %s\n", $$1, $$2 }' Makefile

qemu-bench: setup ## Measure what a container costs; also PRESET=, IMAGE= and TARGET=
	@$(RTCBENCH) run "$(PRESET)" --image "$(IMAGE)" --target "$(TARGET)" $(ARGS)

test: lint ## The linters and the tests, with real boots
	$(PYTEST) -n 2 --dist loadgroup $(ARGS)

test-quick: setup-dev ## Only the tests that boot nothing
	$(PYTEST) -n 2 --dist loadgroup -m 'not boot and not long' $(ARGS)

lint: setup-dev ## ruff, mypy, import-linter, shellcheck and clang-tidy
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	{ git ls-files '*.sh'; git grep -lE '^#!.*sh$$' -- ':!*.md' ':!*.py' ':!*.sh'; } | xargs shellcheck
	PATH="$(CURDIR)/$(BIN):$$PATH" scripts/lint-c.sh

perf: setup ## The benchmarks, each beside its peer or target
	@status=0; for script in bench/perf/*.py; do echo "== $$script"; $(BIN)/python $$script || status=1; done; exit $$status

docs: setup-dev ## Write the reference pages, and build the manual as a site in build/site
	$(BIN)/python scripts/reference.py docs
	$(BIN)/mkdocs build --quiet

baseline: setup ## Record results/baseline again
	scripts/regress-baseline.sh

regress: setup ## Gate a new run against the baseline, or against BASE=<git ref> on this machine
	scripts/regress.sh "$(BASE)"

acceptance: setup-dev ## Build, check and boot the Yocto image; needs the network
	$(BIN)/python bench/acceptance.py $(ARGS)

long: $(GROUPS:%=long-%) ## Every long test; `make -k long` goes on after a group fails

long-analysis: ## The gate, plan, bound and spikes, against known answers
long-isolation: ## Loads, tenants, hypervisors and users' programs
long-system: ## The layer, the monitor, targets, doctor and tuning
long-kernel: kernel-check ## kernel-check, and the tests that boot its kernel
long-updates: ## Events, handover, deploying and power cuts
long-cards: ## Card images, devices and system updates
$(NAMED:%=long-%): long-%: setup-dev
	$(LONG) $(addprefix bench/tests/,$(FOLDERS_$*)) $(ARGS)

long-runs: setup-dev ## All other long tests: presets, sweeps, faults and installing
	$(LONG) bench/tests $(foreach group,$(NAMED),$(FOLDERS_$(group):%=--ignore=bench/tests/%)) $(ARGS)

# NAME-check runs one part of a group.
PART_admit := admit
PART_bound := bound
PART_browser := report
PART_cards := cards --ignore=bench/tests/cards/test_system_updates.py
PART_deploy := deploy/test_deploying.py
PART_doctor := doctor
PART_faults := run/test_faults.py
PART_flight := cards/test_system_updates.py
PART_gate := gate
PART_hypervisors := guests
PART_install := run/test_containers_preset.py
PART_isolation := loads/test_isolation_preset.py
PART_layer := layer
PART_lifecycle := deploy/test_lifecycle.py
PART_loads := loads/test_loads_guest.py
PART_monitor := monitor/test_monitor_in_guest.py
PART_plan := plan
PART_power := deploy/test_power_cuts.py
PART_presets := run/test_presets.py
PART_program := program
PART_scale := run/test_scale.py
PART_spikes := spikes
PART_studies := run/test_studies.py
PART_sweep := run/test_sweeps.py
PART_targets := targets
PART_tutorial := manual
PART_tuning := tuning
PARTS := $(patsubst PART_%,%-check,$(filter PART_%,$(.VARIABLES)))
.PHONY: $(PARTS)
$(PARTS): %-check: setup-dev
	$(LONG) bench/tests/$(PART_$*) $(ARGS)

kernel-check: ## Build the kernel configuration that ships, and run containers on it
	@scripts/setup.sh kernel
	scripts/kernel-check.sh

setup:
	@scripts/setup.sh run

setup-dev:
	@scripts/setup.sh dev
