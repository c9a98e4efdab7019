# shellcheck shell=sh
# Runs as root in the guest, once in each of two boots. test_deploying.py judges what it prints.
step() {
	echo "== $1"
	shift
	"$@" 2>&1
	echo "= $?"
}

refused() {
	step "$1" rt-update apply "${2-$1}"
	step "after $1" rt-update status
}

STORAGE=.local/share/containers/storage
if [ "$1" = second ]; then
	step rebooted rt-update status
	step "boot's log" journalctl -b -o cat -u rt-update
	step volume cat /var/lib/tenants/beat/$STORAGE/volumes/data/_data/log
	step version cat "/proc/$(pgrep -u payload -x rt-loop)/root/version"
	exit
fi

step check rt-update check v1
step "nothing yet" rt-update status
step v1 rt-update apply v1
step books rt-admit --list
step again rt-update apply v1
step "books again" rt-admit --list
refused flipped
refused swapped

# It takes all that is left, and then asks for more without a pause.
rt-tenant add greedy --allowance 90%
rt-tenant run greedy rt-admit --period 10ms --budget 4ms -- sleep 9999 &
sleep 1
rt-tenant run greedy sh -c 'until [ -e /tmp/enough ]; do rt-admit --period 10ms --budget 100us -- echo granted; done' >/tmp/asked 2>&1 &
step v2 rt-update apply v2
step said journalctl -o cat -t loop
pkill -SEGV -u beat -x rt-loop
sleep 3
step "after a crash" rt-update status
touch /tmp/enough
step greedy echo "$(grep -c refused /tmp/asked) $(grep -cx granted /tmp/asked)"
refused big
rt-tenant remove greedy

refused less
refused misspelt
refused bad
cp allowed_signers /etc/rtcontainers/
refused unsigned v1
refused forged
step other rt-update apply other
step rollback rt-update rollback

# As power cuts have left Podman's storage: its books full of zeros, and a layer's file empty.
echo telemetry >/var/lib/tenants/beat/$STORAGE/volumes/data/_data/log
books=/var/lib/tenants/beat/$STORAGE/overlay-layers/layers.json
dd if=/dev/zero of=$books bs="$(stat -c %s $books)" count=1 conv=notrunc status=none
truncate -s 0 /var/lib/tenants/payload/$STORAGE/overlay/*/diff/version
