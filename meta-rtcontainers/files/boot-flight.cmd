# Choose one of two roots, count the attempt, and boot the kernel in it. docs/flight.md has the rules.
# U-Boot sets devtype and devnum to where it found this script. Numbers are hexadecimal.
# Sector 0x800 begins with the preferred slot's letter, and a character for the attempts that A and B have left.
setenv state ${kernel_addr_r}
setexpr at_a ${state} + 1
setexpr at_b ${state} + 2
${devtype} dev ${devnum}
${devtype} read ${state} 0x800 1
setexpr.b preferred *${state}
setexpr.b left_a *${at_a}
setexpr.b left_b *${at_b}

# 0x30 to 0x33 are the digits, and 0x2d is a slot that must not boot. Anything else is damage.
if itest 0x${left_a} != 0x2d; then if itest 0x${left_a} -lt 0x30 || itest 0x${left_a} -gt 0x33; then setenv left_a 33; fi; fi
if itest 0x${left_b} != 0x2d; then if itest 0x${left_b} -lt 0x30 || itest 0x${left_b} -gt 0x33; then setenv left_b 33; fi; fi
# Nobody can press a button in orbit, so when all attempts are spent they begin again.
if itest 0x${left_a} -le 0x30 && itest 0x${left_b} -le 0x30; then
    if itest 0x${left_a} == 0x30; then setenv left_a 33; fi
    if itest 0x${left_b} == 0x30; then setenv left_b 33; fi
fi

if itest 0x${preferred} == 0x42; then setenv slot B; else setenv slot A; fi
if itest 0x${left_a} -gt 0x30 && itest 0x${left_b} -le 0x30; then setenv slot A; fi
if itest 0x${left_b} -gt 0x30 && itest 0x${left_a} -le 0x30; then setenv slot B; fi
if test ${slot} = A; then
    setenv root ${devnum}:2
    if itest 0x${left_a} -gt 0x30; then setexpr left_a ${left_a} - 1; fi
else
    setenv root ${devnum}:3
    if itest 0x${left_b} -gt 0x30; then setexpr left_b ${left_b} - 1; fi
fi
mw.b ${at_a} ${left_a}
mw.b ${at_b} ${left_b}
${devtype} write ${state} 0x800 1 || echo "rtcontainers: this attempt is NOT counted"
echo "rtcontainers: booting slot ${slot}"

# The arguments and the watchdog's name go with the kernel, so a bundle can change them.
load ${devtype} ${root} ${kernel_addr_r} /boot/slot.env || reset
env import -t ${kernel_addr_r} ${filesize} rtargs rtwatchdog
if test -n "${rtwatchdog}"; then
    if wdt dev ${rtwatchdog} && wdt start 120000; then true; else echo "rtcontainers: the watchdog is NOT started before Linux"; fi
fi
part uuid ${devtype} ${root} rootuuid
setenv bootargs "console=ttyPS0,115200 root=PARTUUID=${rootuuid} rootwait rauc.slot=${slot} ${rtargs} ${extraargs}"

setenv initrd -
if test -e ${devtype} ${root} /boot/initramfs; then
    load ${devtype} ${root} ${ramdisk_addr_r} /boot/initramfs || reset
    setenv initrd ${ramdisk_addr_r}:${filesize}
fi
if test -e ${devtype} ${root} /boot/system.bit; then
    load ${devtype} ${root} ${kernel_addr_r} /boot/system.bit || reset
    fpga loadb 0 ${kernel_addr_r} ${filesize} || reset
fi
# Firmware that has put a tree at fdt_addr_r for this board says so with rtfdt.
test -n "${rtfdt}" || load ${devtype} ${root} ${fdt_addr_r} /boot/system.dtb || reset
load ${devtype} ${root} ${kernel_addr_r} /boot/Image && booti ${kernel_addr_r} ${initrd} ${fdt_addr_r}
reset
