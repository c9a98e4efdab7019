# SPDX-License-Identifier: MIT
# shellcheck shell=sh disable=SC2034,SC2154
# rt-tenant's devices. A node gets the tenant as its owner. A network interface has no owner, and anyone in its
# namespace can read a CAN bus. So it moves to a namespace of the tenant's, in which all its programs then run.
DEVICES=/etc/rtcontainers/devices
DEVICE='none|/dev(/[A-Za-z0-9_][A-Za-z0-9_.:+-]*)+|[A-Za-z][A-Za-z0-9_.-]{0,14}(@[1-9][0-9]{3,6})?'

nodes() { grep -s ^/ "$DEVICES/$name" || :; }

interfaces() { grep -sv ^/ "$DEVICES/$name" || :; }

check_devices() {
	for device in $devices; do
		device=${device%@*}
		[ "$device" != lo ] || refuse "--device: every tenant has lo"
		case $device in /*) [ ! -e "$device" ] || [ -c "$device" ] || refuse "--device: $device is no character device" ;; esac
		for file in "$DEVICES"/*; do
			if [ ! -e "$file" ] || [ "$file" = "$DEVICES/$name" ]; then continue; fi
			while IFS=@ read -r held _; do
				[ "$(realpath -m "$held")" != "$(realpath -m "$device")" ] || refuse "--device: ${file##*/} has $held"
			done <"$file"
		done
	done
}

# Whatever has a device open keeps it, so the tenant's programs end first.
take_devices_back() {
	[ -e "$DEVICES/$name" ] || return 0
	end_programs
	rm -f "/etc/udev/rules.d/95-rt-tenant-$name.rules" "/etc/systemd/system/user@$uid.service.d/devices.conf"
	for node in $(nodes); do [ ! -e "$node" ] || chown root "$node"; done
	for interface in $(interfaces); do ip -n "rt-$name" link set "${interface%@*}" netns 1 2>/dev/null || :; done
	systemctl stop "rt-tenant-interfaces@$name.service"
	[ ! -e "/run/netns/rt-$name" ] || ip netns delete "rt-$name"
	rm "$DEVICES/$name"
	systemctl daemon-reload
}

give_devices() {
	wanted=$(echo "$devices" | tr ' ' '\n' | grep -vx -e none -e '' | sort -u) || :
	[ "$wanted" = "$(cat "$DEVICES/$name" 2>/dev/null)" ] || take_devices_back
	[ -n "$wanted" ] || return 0
	echo "$wanted" | replace "$DEVICES/$name"
	for node in $(nodes); do
		printf '%s, OWNER="%s", MODE="0600"\n' "ENV{DEVNAME}==\"$node\"" "$name" "SYMLINK==\"${node#/dev/}\"" "$name"
		if [ -e "$node" ]; then chown "$uid" "$node" && chmod 0600 "$node"; else echo "$node is not there yet" >&2; fi
	done | replace "/etc/udev/rules.d/95-rt-tenant-$name.rules"
	udevadm control --reload 2>/dev/null || :
	[ -n "$(interfaces)" ] || return 0
	printf '%s\n' '[Unit]' "Requires=rt-tenant-interfaces@$name.service" "After=rt-tenant-interfaces@$name.service" \
		'[Service]' "NetworkNamespacePath=/run/netns/rt-$name" PrivateMounts=no |
		replace "/etc/systemd/system/user@$uid.service.d/devices.conf"
	[ -e "/run/netns/rt-$name" ] || end_programs
	systemctl daemon-reload
	systemctl start "rt-tenant-interfaces@$name.service" 2>/dev/null ||
		refuse "$name has not got its interfaces. See: journalctl -u rt-tenant-interfaces@$name"
}

attach() {
	[ -e "/run/netns/rt-$name" ] || ip netns add "rt-$name"
	ip -n "rt-$name" link set lo up
	for each in $(interfaces); do
		interface=${each%@*}
		if ! ip -n "rt-$name" link show "$interface" >/dev/null 2>&1; then
			udevadm wait --timeout 30 --initialized=no "/sys/class/net/$interface" || refuse "there is no interface $interface"
			ip link set "$interface" netns "rt-$name"
		fi
		ip -n "rt-$name" link set "$interface" down
		[ "$each" = "$interface" ] || ip -n "rt-$name" link set "$interface" type can bitrate "${each#*@}" restart-ms 100
		ip -n "rt-$name" link set "$interface" up
	done
}
