"""The boot script in a real U-Boot, and RAUC's back end on the same sector."""

import itertools
import re
import subprocess

import pexpect
import pytest

from layer import metadata, uboot
from rtcbench.image import card
from rtcbench.targets.card import next_slot

BACK_END = metadata.LAYER / "files/flight/usr/libexec/rtcontainers/slots"


def state_of(path):
    with path.open("rb") as file:
        file.seek(card.STATE_OFFSET)
        return file.read(3)


def with_state(path, state):
    path.write_bytes(bytes(card.STATE_OFFSET) + state.ljust(1 << 20, b"\0"))
    return path


def back_end(folder, path, *arguments):
    """With the card's name changed, and without O_DIRECT, which a temporary folder may not have."""
    script = BACK_END.read_text().replace("/dev/rtcontainers/card", str(path)).replace("/run/", f"{folder}/")
    script = script.replace(" iflag=direct", "").replace("fsync oflag=direct", "notrunc")
    return subprocess.run(["sh", "-c", script, "slots", *arguments], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("state", "slots", "after"),
    [
        (b"A33", "AAABBBA", b"A23"),
        (b"B31", "BAAAB", b"B32"),
        (b"B3-", "AAAA", b"B2-"),  # B is being written
        (b"A-1", "BB", b"A-2"),
        (b"A-0", "B", b"A-2"),
        (b"B--", "BB", b"B--"),
        (b"\xff\0Z", "AAAB", b"\xff02"),
    ],
)
def test_each_attempt_is_counted_and_the_spent_slot_left(state, slots, after, tmp_path):
    """The card has no root, so every attempt fails."""
    script = metadata.recipe("rtcontainers-boot-script", tmp_path)
    metadata.unpack(script)
    metadata.run(script, "do_compile")
    disk = with_state(tmp_path / "card", state)
    assert back_end(tmp_path, disk, "get-primary").stdout == f"{slots[0]}\n"
    loader = f"loader,addr=0x40200000,force-raw=on,file={script.getVar('B')}/rtcontainers-flight.scr"
    options = ["-M", "virt", "-device", loader, "-drive", f"if=virtio,format=raw,file={disk}"]
    with pexpect.spawn(uboot.QEMU[0], [*uboot.QEMU[1:], *options], encoding="latin-1", timeout=60) as board:
        for slot in slots:
            board.expect("stop autoboot")
            board.sendline("")
            board.expect("=> ")
            board.sendline("setenv devtype virtio; setenv devnum 0; virtio scan; source 0x40200000")
            board.expect("booting slot (.)")
            assert board.match[1] == slot
    assert state_of(disk) == after


def test_a_direct_boot_takes_the_same_slot_in_every_state(tmp_path):
    for state in map(bytes, itertools.product(b"AB\n", b"-02\n", b"-02\xff")):
        disk = with_state(tmp_path / "card", state)
        assert back_end(tmp_path, disk, "get-primary").stdout == f"{next_slot(state)}\n", state


def test_an_installation_bars_the_slot_until_it_is_whole(tmp_path):
    disk = with_state(tmp_path / "card", b"A23")
    for arguments, state, said in (
        ("set-state A good", b"A33", ""),
        ("set-state B bad", b"A3-", ""),
        ("get-state B", b"A3-", "bad\n"),
        ("set-primary B", b"B33", ""),
        ("get-state B", b"B33", "good\n"),
    ):
        assert (back_end(tmp_path, disk, *arguments.split()).stdout, state_of(disk)) == (said, state)
    assert (back_end(tmp_path, disk, "set-primary", "C").returncode, state_of(disk)) == (2, b"B33")


@pytest.mark.parametrize(("name", "sizes_mib"), [("sd", card.BENCH_MIB), ("flight", card.FLIGHT_MIB)])
def test_yocto_lays_its_card_out_alike(name, sizes_mib):
    text = (metadata.LAYER / f"wic/rtcontainers-{name}.wks").read_text()
    assert [*map(int, re.findall(r"--fixed-size (\d+)M", text))] == [*sizes_mib]
