# SPDX-License-Identifier: MIT
# shellcheck shell=sh disable=SC2034
# What rt-tenant and rt-update share.
umask 022
export LC_ALL=C PATH="$PATH:/usr/sbin:/sbin"

CGROUPS=/sys/fs/cgroup
CPUS_FILE=/etc/rtcontainers/rt-admitd.env
# An account's comment, so that no other user is ever changed or removed.
TENANT='rtcontainers tenant'

refuse() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
	exit 2
}

be_root() { [ "$(id -u)" -eq 0 ] || refuse "only root may do this"; }

# The lock is in a folder of root's alone: whoever can open a file can lock it.
be_root_alone() {
	be_root
	install -d -m 0700 "/run/${0##*/}"
	exec 9>"/run/${0##*/}/lock"
	flock 9
}

has_sessions() { [ -S /run/dbus/system_bus_socket ]; }

reserved_cpus() { sed -n 's/^CPUS=//p' $CPUS_FILE 2>/dev/null; }

# Sets uid, gid, comment and home, or fails if there is no such user.
find_user() {
	while IFS=: read -r account _ uid gid comment home _; do
		[ "$account" != "$1" ] || return 0
	done </etc/passwd
	return 1
}

# Replace a file with stdin, so that neither a reader nor a power cut finds half of it.
replace() {
	lines=$(cat)
	[ -e "$1" ] && [ "$(cat "$1")" = "$lines" ] && return
	mkdir -p "${1%/*}" && printf "%s${lines:+\\n}" "$lines" >"$1~" && sync "$1~" && mv "$1~" "$1" && sync "${1%/*}"
}

# Become a command of the user that find_user found. It inherits nothing: no cgroup, policy, limit or variable.
run_limited() {
	! has_sessions || [ -S "/run/user/$uid/bus" ] || systemctl start "user@$uid.service"
	cd "$home" || exit
	network=/run/netns/rt-$account
	[ -e "$network" ] || network=
	exec systemd-run --quiet --collect --scope --slice "user-$uid.slice" --expand-environment=no -- \
		${network:+nsenter "--net=$network"} chrt --other 0 choom --adjust 100 -- \
		setpriv --reuid "$uid" --regid "$gid" --init-groups --inh-caps=-all --reset-env \
		env "XDG_RUNTIME_DIR=/run/user/$uid" rt-confine "$@" 9>&-
}
