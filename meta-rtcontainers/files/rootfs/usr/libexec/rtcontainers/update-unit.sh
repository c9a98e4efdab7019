# SPDX-License-Identifier: MIT
# shellcheck shell=sh disable=SC2154
# What rt-update does to one unit, through its user's Podman and systemd. `each` sets the variables.
RUN=/run/rt-deployed
GENERATOR=/usr/lib/systemd/user-generators/podman-user-generator
PATIENCE_S=60
BOOT_ID=/proc/sys/kernel/random/boot_id

# For Podman, which the user can configure to run anything.
as_user() { (find_user "$user" && run_limited "$@"); }

# For the system's own small programs, without the cost of a scope.
with_its_ids() {
	find_user "$user" && setpriv --reuid "$uid" --regid "$gid" --clear-groups --inh-caps=-all --reset-env \
		env -C / "XDG_RUNTIME_DIR=/run/user/$uid" "$@" 9>&-
}

manage() { with_its_ids timeout 600 systemctl --user --quiet "$@"; }

channel() { echo "$RUN/$user/channels/$name"; }

is_understood() {
	said=$(QUADLET_UNIT_DIRS=$set/quadlet/$service $GENERATOR --user --no-kmsg-log --dryrun 2>&1)
	case $said in *"---$service.service---"*) ;; *) fail "$name: Quadlet refuses it: $said" ;; esac
}

is_up() { manage is-active "$1" 2>/dev/null; }

never_ended() { [ "$(manage show --value -p NRestarts -p SubState "$service" | sort | tr -d '\n')" = 0running ]; }

# The millionths that the service holds. A reserved program has left its cgroup, but rt-admit has stayed.
reserved() {
	rt-admit --list | sed -n "s/^reservation user=$user cpu=$cpu pid=\([0-9]*\) .* share=\([0-9.]*\)% .*/\1 \2/p" |
		while read -r pid percent; do
			! grep -qs "/$service\.service" "/proc/$(sed -n 's/^PPid:\t//p' "/proc/$pid/status")/cgroup" || echo "$percent"
		done | awk '{ sum += $1 * 10000 } END { printf "%.0f\n", sum }'
}

has_reservation() { [ "$share" -eq 0 ] || [ "$(reserved)" -ge "$share" ]; }

is_well() { is_up "$service" && has_reservation; }

# Ends the action on this unit, with what its program said last.
give_up() {
	echo "rt-update: $name: $1" >&2
	journalctl --quiet --boot --lines 3 --output cat "CONTAINER_NAME=$(container)" | sed -n 's/^./  it said: &/p' >&2
	exit 1
}

container() { sed -n 's/^ContainerName=//p' "$set/quadlet/$service/$service.container"; }

# await COMPLAINT TEST
await() {
	tries=$((PATIENCE_S * 5))
	until "$2"; do
		is_up "$service" || { "$2" && break; } || give_up "it has ended"
		[ $((tries -= 1)) -gt 0 ] || give_up "it $1 within $PATIENCE_S s"
		sleep 0.2
	done
}

# Saving reads every file of the image against its checksum.
image_is_whole() { as_user podman save --quiet "localhost/rt-deployed:$image" >/dev/null 2>&1; }

# Podman lists a layer as whole before its files are on the disk. After a power cut, no image with it would load.
load_image() {
	image_is_whole && return
	replace "$STORE/loading/$user" <$BOOT_ID || return
	as_user podman rmi --force --ignore "localhost/rt-deployed:$image" >/dev/null 2>&1
	tar -C "$set/images/$image" -c --hard-dereference index.json oci-layout blobs | as_user podman load --quiet >/dev/null || :
	sync && rm "$STORE/loading/$user" && sync "$STORE/loading"
	image_is_whole || fail "$name: its image cannot be loaded. If the storage is damaged: rt-update rebuild $user"
}

mend_interrupted_loads() {
	for mark in "$STORE"/loading/*; do
		[ -e "$mark" ] || continue
		user=${mark##*/} set=$CURRENT
		if find_user "$user" && ! cmp -s "$mark" $BOOT_ID; then rebuild_storage || :; fi
		rm -f "$mark"
	done
}

# Only the volumes stay. The images of the user's other deployed units are loaded again too.
rebuild_storage() {
	echo "rebuilding the container storage of $user"
	owner=$user
	each "$set" stop_if_owners
	# shellcheck disable=SC2016
	as_user sh -c 'cd .local/share/containers/storage || exit 0
		aside=$(mktemp -d ../damaged.XXXXXX)
		for part in *; do [ "$part" = volumes ] || mv "$part" "$aside"; done
		rm -rf "$XDG_RUNTIME_DIR/containers" "$XDG_RUNTIME_DIR/libpod/tmp/alive"
		podman unshare rm -rf ../damaged.* 2>/dev/null'
	each "$set" load_if_owners
}

stop_if_owners() { [ "$user" != "$owner" ] || manage stop "$service" 2>/dev/null || :; }

load_if_owners() { [ "$user" != "$owner" ] || load_image; }

# Quadlet makes its service, which lasts until the next boot. So nothing starts before its storage is checked.
start_unit() {
	find_user "$user" || return
	[ -S "/run/user/$uid/bus" ] || systemctl start "user@$uid.service" || return
	! is_up "$service" || return 0
	install -d -m 0755 $RUN
	install -d -m 0750 -g "$gid" "$RUN/$user"
	install -d -m 0777 "$(channel)" # for whichever user the image names
	install -D -m 0644 -t "$RUN/$user/units/$service" "$set/quadlet/$service"/*
	services=/run/user/$uid/systemd/user
	with_its_ids mkdir -p "$services"
	said=$(with_its_ids env "QUADLET_UNIT_DIRS=$RUN/$user/units/$service" $GENERATOR --user --no-kmsg-log "$services" 2>&1)
	[ -e "$services/$service.service" ] || give_up "Quadlet refuses it: $said"
	manage reset-failed "$service" 2>/dev/null
	manage start "$service" || give_up "it could not start. See: journalctl _SYSTEMD_USER_UNIT=$service.service"
}

# retire FOLDER: stop and remove an installed unit, unless the current set has it.
retire() (
	service=$(basename "$1") user=$(basename "${1%/units/*}")
	! grep -qs "^[^ ]* $service $user " "$CURRENT/units" || exit 0
	image=$(sed -n 's|^Image=localhost/rt-deployed:||p' "$1/$service.container")
	manage stop "$service" 2>/dev/null || :
	manage reset-failed "$service" 2>/dev/null || :
	find_user "$user" && with_its_ids rm -f "/run/user/$uid/systemd/user/$service.service"
	grep -qs " $user .* $image\$" "$CURRENT/units" || as_user podman rmi --ignore "localhost/rt-deployed:$image" >/dev/null || :
	rm -rf "$1" "$RUN/$user/$service.probation"
)
