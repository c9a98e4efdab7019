# The build sets rtargs above. U-Boot sets devtype, devnum and distro_bootpart to where it found this script.
setenv card "${devtype} ${devnum}:${distro_bootpart}"

# A file uEnv.txt beside it may set extraargs, to try kernel arguments without a rebuild.
if test -e ${card} uEnv.txt; then
    load ${card} ${kernel_addr_r} uEnv.txt
    env import -t -r ${kernel_addr_r} ${filesize} extraargs
fi

# A file system.bit goes into the programmable logic. Mainline Linux has no command that loads one.
if test -e ${card} system.bit; then
    if load ${card} ${kernel_addr_r} system.bit && fpga loadb 0 ${kernel_addr_r} ${filesize}; then true; else echo "system.bit was NOT loaded"; fi
fi

part uuid ${devtype} ${devnum}:2 rootuuid
setenv linuxargs "root=PARTUUID=${rootuuid} rootwait rw ${rtargs} ${extraargs}"

# With kas/xen.yml the card has Xen. A file xen.txt makes Linux its dom0, and may set xenargs.
if test -e ${card} xen && test -e ${card} xen.txt; then
    load ${card} ${kernel_addr_r} xen.txt
    env import -t -r ${kernel_addr_r} ${filesize} xenargs
    setenv bootargs "console=hvc0 ${linuxargs}"
    load ${card} ${fdt_addr_r} system.dtb
    load ${card} ${kernel_addr_r} Image
    fdt addr ${fdt_addr_r}
    fdt resize 1000
    fdt set /chosen xen,xen-bootargs "console=dtuart dom0_mem=1G dom0_max_vcpus=1 dom0_vcpus_pin ${xenargs}"
    fdt set /chosen \#address-cells <1>
    fdt set /chosen \#size-cells <1>
    fdt mknode /chosen dom0
    fdt set /chosen/dom0 compatible multiboot,kernel multiboot,module
    fdt set /chosen/dom0 reg <${kernel_addr_r} 0x${filesize}>
    load ${card} ${ramdisk_addr_r} xen && booti ${ramdisk_addr_r} - ${fdt_addr_r}
fi

setenv bootargs "console=ttyPS0,115200 ${linuxargs}"
setenv initrd -
if test -e ${card} initramfs; then
    load ${card} ${ramdisk_addr_r} initramfs && setenv initrd ${ramdisk_addr_r}:${filesize}
fi
# Firmware that has put a tree at fdt_addr_r for this board says so with rtfdt.
if test -n "${rtfdt}" || load ${card} ${fdt_addr_r} system.dtb; then
    load ${card} ${kernel_addr_r} Image && booti ${kernel_addr_r} ${initrd} ${fdt_addr_r}
fi
