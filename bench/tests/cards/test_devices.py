"""An image file's application, tenants and devices, on the quick image. `make cards-check` runs this."""

import json
from pathlib import Path

import pytest

from support.cli import rtcbench
from support.deployments import QUICKER, unit
from support.programs import compile_subject

BUSES = """[Service]
ExecStartPre=-ip link add vcan0 type vcan
ExecStartPre=-ip link add vcan1 up type vcan
"""
UART = """/ { aliases { serial1 = "/serial@ff010000"; };
serial@ff010000 { compatible = "xlnx,zynqmp-uart"; reg = <0 0xff010000 0 0x1000>; interrupts = <0 22 4>;
    clocks = <&clock>, <&clock>; clock-names = "uart_clk", "pclk"; }; };
"""
TRIAL = """
inside() { rt-tenant run $1 podman run --rm --network host --rootfs /var/lib/tenants/$1/can /can read $2; }
pid=$(busybox pidof rt-loop)
echo "loop: $(stat -c %U /proc/$pid) $(chrt -p $pid | grep -Eo '[0-9]+/[0-9/]+')"
echo "its unit: $(nsenter -t $pid -n /opt/can/can read vcan0)"
for who in payload other; do rt-tenant run $who cp -r /opt/can .; done
ip netns exec rt-payload /opt/can/can send vcan0 >/dev/null &
echo "its unit: $(nsenter -t $pid -n /opt/can/can read vcan0)"
echo "granted: $(inside payload vcan0)"
echo "other: $(inside other vcan0), $(inside other any)"
/opt/can/can send vcan1 >/dev/null &
echo "other, on a bus that is nobody's: $(inside other any)"
for who in payload other; do
    rt-tenant run $who podman run --rm --network none --device /dev/ttyPS1 -v /usr/bin/busybox:/busybox \
        --rootfs /var/lib/tenants/$who/can /busybox sh -c "echo $who >/dev/ttyPS1"
done
rt-tenant add other --device vcan0 2>&1
rt-tenant add payload --device none >/dev/null
echo "taken back: $(stat -c %U /dev/ttyPS1) $(ls -d /sys/class/net/vcan0) $(ls /run/netns)"
rt-update start | tail -n 1 | cut -d , -f 1
"""


@pytest.mark.boot
@pytest.mark.long
def test_a_baked_application_runs_as_its_tenant_which_alone_has_its_devices(tmp_path):
    path = unit(tmp_path, lines="Network=host")
    path.write_text(path.read_text().replace("Network=none\n", "").replace("Tenant=payload\n", ""))
    (tmp_path / "files/opt/can").mkdir(parents=True)
    compile_subject(tmp_path / "files/opt/can/can", source=Path(__file__).with_name("can.c"))
    (buses := tmp_path / "files/etc/systemd/system/rt-update.service.d/buses.conf").parent.mkdir(parents=True)
    buses.write_text(BUSES)
    (tmp_path / "uart.dtsi").write_text(UART)
    image = {
        "append": QUICKER.removeprefix("append: "),
        "overlay": "files",
        "applications": [path.name],
        "tenants": {"payload": "--device vcan0 --device /dev/ttyPS1", "other": None},
        "devices": {"qemu": ["-serial", f"file:{tmp_path}/line"], "nodes": "uart.dtsi"},
    }
    (tmp_path / "image.yaml").write_text(json.dumps(image))
    done = rtcbench("shell", "--image", tmp_path / "image.yaml", "--", TRIAL)
    print(done.stdout, done.stderr)
    assert done.stdout.splitlines() == [
        "loop: payload 200000/1000000/1000000",
        "its unit: silence",
        "its unit: 123 orbit",
        "granted: 123 orbit",
        "other: no bus, silence",
        "other, on a bus that is nobody's: 123 orbit",
        "rt-tenant: --device: payload has vcan0",
        "taken back: root /sys/class/net/vcan0 ",
        "loop: running with 20% of CPU 1",
    ]
    assert (tmp_path / "line").read_text().split() == ["payload"]
