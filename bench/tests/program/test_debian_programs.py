"""Programs that others wrote, as Debian builds them, measured in the guest with no change."""

import json
import statistics
import subprocess

import pytest
import yaml

from support.cli import rtcbench
from support.experiments import column, scenarios, write_experiment
from support.programs import pack

pytestmark = [pytest.mark.boot, pytest.mark.long]

# Each one's period and work in microseconds, and its priority.
TASKS = {"gyro": (2000, 100, 80), "wheels": (7000, 400, 60), "telemetry": (25_000, 2500, 40)}
ROUDI = "[general]\nversion = 1\n[[segment]]\n[[segment.mempool]]\nsize = 16384\ncount = 1024\n"


def unpacked(folder, packages):
    options = ["--mode=chrootless", "--variant=extract", "--skip=check/chrootless", "--architectures=arm64"]
    options += ["--keyring=/usr/share/keyrings/debian-archive-keyring.gpg", f"--include={packages}"]
    subprocess.run(["mmdebstrap", "-q", *options, "trixie", folder / "tree"], check=True)
    return folder / "tree"


def image_of(tree, programs, *settings):
    """An archive of the programs, with the libraries that they name."""
    folder, root = tree.parent, tree.parent / "root"
    waiting = [tree / "usr/bin" / name for name in programs]
    waiting.append(tree / "usr/lib/aarch64-linux-gnu/libgcc_s.so.1")  # glibc loads it to end a thread
    for path in waiting:
        copy = root / ("bin" if path.name in programs else "lib") / path.name
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(path.read_bytes())
        copy.chmod(0o755)
        listing = subprocess.run(["readelf", "-d", path], capture_output=True, text=True, check=True).stdout
        needed = (line.split("[")[1][:-1] for line in listing.splitlines() if "(NEEDED)" in line)
        waiting += [
            each for name in needed if (each := tree / "usr/lib/aarch64-linux-gnu" / name) not in waiting
        ]
    (root / "etc").mkdir()
    (root / "etc/passwd").write_text("root:x:0:0::/:/bin/false\n")
    (root / "etc/group").write_text("root:x:0:\n")
    return pack(root, folder / "image.tar", *settings)


@pytest.fixture(scope="module")
def inspected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rt-app")
    image_of(unpacked(folder, "rt-app"), ["rt-app"], "--config.entrypoint=/bin/rt-app")
    tasks = {
        name: {
            "policy": "SCHED_FIFO",
            "priority": priority,
            "run": work,
            "timer": {"ref": name, "period": period},
        }
        for name, (period, work, priority) in TASKS.items()
    }
    settings = {"duration": -1, "calibration": 100, "logdir": "/logs", "log_size": 2, "lock_pages": True}
    (folder / "app.json").write_text(json.dumps({"global": settings, "tasks": tasks}))
    options = ["--volume", "./app.json:/app.json:ro", "--volume", "logs:/logs:keep", "--duration", "2s"]
    return folder, rtcbench(
        "inspect", "image.tar", *options, "--out", "found", "--", "/app.json", cwd=folder
    ).stdout


def test_inspect_recovers_the_periods_and_priorities(inspected):
    folder, text = inspected
    print(text)
    threads = yaml.safe_load((folder / "found/image.yaml").read_text())["scenarios"][0]["instances"][0][
        "program"
    ]["threads"]
    found = {
        name.rpartition("-")[0] or name: (each["period"], each["priority"]) for name, each in threads.items()
    }
    assert found == {name: (f"{period // 1000}ms", priority) for name, (period, _, priority) in TASKS.items()}
    assert "Thread rt-app shows no period" in text
    rtcbench("plan", folder / "found/image-tasks.yaml")


def test_the_experiment_runs_as_written_and_agrees_with_rt_apps_logs(inspected):
    folder = inspected[0]
    rtcbench("run", folder / "found/image.yaml", "--out", folder / "run")
    (scenario,) = scenarios(folder / "run").values()
    for instance, (name, (period_us, _, _)) in zip(scenario["instances"], TASKS.items(), strict=True):
        path = folder / "run" / instance["csv"]
        ours = {key: column(path, key) for key in ("release_ns", "wakeup_ns", "exec_ns")}
        assert abs(len(ours["exec_ns"]) - 2_000_000 / period_us) <= 1
        (log,) = path.parent.glob(f"files/logs.*{name}*.log")
        rows = [[*map(int, line.split())] for line in log.read_text().splitlines() if line[0] != "#"]
        # A row is a job and the sleep after it. Its fifth figure is the start, and its third the work.
        starts_us = [
            (release + wakeup) / 1000
            for release, wakeup in zip(ours["release_ns"], ours["wakeup_ns"], strict=True)
        ]
        first = min(range(len(rows)), key=lambda n: abs(rows[n][4] - starts_us[0]))
        theirs, before = rows[first : first + len(starts_us)], rows[first - 1 :]
        differences = {
            "start": [start - row[4] for start, row in zip(starts_us, theirs, strict=True)],
            "exec": [ns / 1000 - row[2] for ns, row in zip(ours["exec_ns"], theirs, strict=True)],
            "wakeup": [ns / 1000 - row[10] for ns, row in zip(ours["wakeup_ns"], before, strict=False)],
        }
        for key, each in differences.items():
            print(f"{name} {key}: ours less theirs {min(each):.1f} to {max(each):.1f} us")
            assert abs(statistics.median(each)) < 10, (name, key)
            assert sum(abs(one) > 20 for one in each) <= len(each) / 50, (name, key)


def build_iceoryx_examples(tree, names):
    """Debian has no binaries of them, so they come from its source package, and link to its libraries."""
    folder = tree.parent / "source"
    (folder / "lists/partial").mkdir(parents=True)
    mirror = (tree / "etc/apt/sources.list").read_text().splitlines()[0]
    (folder / "sources.list").write_text(mirror.replace("deb ", "deb-src ", 1))
    places = {
        "Etc::sourcelist": "sources.list",
        "Etc::sourceparts": "none",
        "State::lists": "lists",
        "Cache": "",
    }
    apt = ["apt-get", "-qq", *(f"-oDir::{key}={folder / name}" for key, name in places.items())]
    for command in (["update"], ["source", "--download-only", "iceoryx"]):
        subprocess.run([*apt, *command], cwd=folder, check=True)
    subprocess.run(["tar", "-xf", *folder.glob("*.orig.tar.*")], cwd=folder, check=True)
    includes = [
        f"-I{each.parent}"
        for each in (tree / "usr/include").rglob("iceoryx_binding_c")
        if each.parent != tree / "usr/include"
    ]
    options = [*includes, f"-idirafter{tree}/usr/include", "-Wl,--allow-shlib-undefined"]
    library = tree / "usr/lib/aarch64-linux-gnu/libiceoryx_binding_c.so"
    for name in names:
        (source,) = folder.glob(f"*/iceoryx_examples/waitset_in_c/{name}.c")
        subprocess.run(
            ["aarch64-linux-gnu-gcc", "-O2", *options, "-o", tree / "usr/bin" / name, source, library],
            check=True,
        )


def test_an_iceoryx_publisher_and_subscriber_in_separate_containers(tmp_path):
    publisher, subscriber = examples = "ice_c_waitset_publisher", "ice_c_waitset_individual"
    tree = unpacked(tmp_path, "iceoryx,libiceoryx-binding-c-dev")
    build_iceoryx_examples(tree, examples)
    image_of(tree, ["iox-roudi", *examples])
    (tmp_path / "roudi.toml").write_text(ROUDI)

    def member(name, command, priority, **keys):
        program = {"image": "image.tar", "command": command.split(), "pod": "bus", "shm_mib": 256, **keys}
        program["volumes"] = ["sockets:/tmp", "./roudi.toml:/roudi.toml"]
        return {"name": name, "mode": "rootless", "program": program, "task": {"priority": priority}}

    instances = [
        member("roudi", "/bin/iox-roudi -c /roudi.toml", 1, threads={}),
        member("subscriber", f"/bin/{subscriber}", 60),
        member("publisher", f"/bin/{publisher}", 70),
    ]
    chain = {"name": "sample", "through": ["publisher", "subscriber"], "deadline": "1ms"}
    every = {"iceoryx": {"instances": instances, "chains": [chain]}}
    experiment = write_experiment(tmp_path, every, task={"period": "1s", "duration": "2min", "warmup": 5})
    print(rtcbench("run", experiment, "--out", tmp_path / "run").stdout)
    found = scenarios(tmp_path / "run")["iceoryx"]["instances"]
    assert [each["samples"] for each in found] == pytest.approx([120] * 3, abs=1)
    assert [(each["lost"], each["stale"]) for each in found[-1]["stages"]] == [(0, 0)] * 2
    assert sum(column(tmp_path / "run/iceoryx/sample.csv", "missed")) == 0
