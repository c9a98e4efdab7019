# SPDX-License-Identifier: MIT
# shellcheck shell=sh disable=SC2086
# rt-update's store. A set is a folder of hard links to blobs, each of which is named by its SHA-256.
STORE=/var/lib/rt-update
CURRENT=$STORE/current
SIGNERS=/etc/rtcontainers/allowed_signers

is_whole() { (cd "$1" && sha256sum --quiet --strict -c manifest) >/dev/null 2>&1; }

has_digest() { [ -f "$1" ] && [ "$(sha256sum <"$1")" = "$2  -" ]; }

has() {
	(cd $STORE/blobs && sha256sum -- *) 2>/dev/null | awk '$1 == $2 { print $1 }'
}

# Sets NEW to the update's set, in a folder that nothing else uses. No name in the file is taken for a path.
unpack() {
	[ -f "$1" ] || refuse "$1 is not a file"
	gzip -t <"$1" 2>/dev/null || refuse "$1 is damaged, cut short or no update. Nothing has changed"
	NEW=$STORE/staging
	rm -rf $NEW
	install -d -m 0700 $STORE $NEW
	tar -xzOf - manifest <"$1" >$NEW/manifest 2>/dev/null || refuse "$1 is no update: it has no manifest"
	[ ! -e "$SIGNERS" ] || check_signature "$1"
	if grep -Evqx '[0-9a-f]{64}  [a-z]+(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*' $NEW/manifest || grep -q ' manifest$' $NEW/manifest ||
		! grep -q ' units$' $NEW/manifest; then
		refuse "$1 has a manifest that this rt-update cannot read"
	fi
	while read -r digest path; do
		mkdir -p "$(dirname "$NEW/$path")"
		if has_digest "$STORE/blobs/$digest" "$digest"; then
			ln "$STORE/blobs/$digest" "$NEW/$path"
		else
			tar -xzOf - "blobs/$digest" <"$1" >"$NEW/$path" 2>/dev/null ||
				refuse "$1 lacks $path, and so does this target, or its disk is full. Nothing has changed"
			has_digest "$NEW/$path" "$digest" || refuse "$1 is damaged: $path has another digest. Nothing has changed"
		fi
	done <$NEW/manifest
	word='[a-z0-9][a-z0-9_-]*'
	! grep -Eivqx "$word $word $word (handover|restart|stop)( [0-9]+){3} [0-9a-f]+" $NEW/units ||
		refuse "$1 has a table of units that this rt-update cannot read"
}

check_signature() {
	tar -xzOf - manifest.sig <"$1" >$NEW/manifest.sig 2>/dev/null || refuse "$1 is not signed, and $SIGNERS asks for that"
	if ! signer=$(ssh-keygen -Y find-principals -f $SIGNERS -s $NEW/manifest.sig 2>/dev/null | head -n 1) ||
		! ssh-keygen -Y verify -f $SIGNERS -I "$signer" -n rt-update -s $NEW/manifest.sig <$NEW/manifest >/dev/null 2>&1; then
		refuse "$1 is not signed by a key in $SIGNERS. Nothing has changed"
	fi
}

# Move NEW into the store, under the digest of its manifest. A copy that is there and whole stays.
keep_set() {
	kept=$STORE/sets/$(sha256sum <$NEW/manifest | cut -c 1-12)
	mkdir -p $STORE/blobs $STORE/sets
	while read -r digest path; do
		has_digest "$STORE/blobs/$digest" "$digest" || ln -f "$NEW/$path" "$STORE/blobs/$digest"
	done <$NEW/manifest
	is_whole "$kept" || { rm -rf "$kept" && mv $NEW "$kept"; }
	rm -rf $STORE/staging
	NEW=$kept
}

# The second rename is the moment of the update. All that the set needs is on the disk before it.
make_current() {
	ln -sfn "sets/$(basename "$(readlink -f "$1")")" $STORE/next
	sync
	[ ! -e $CURRENT ] || { ln -sfn "$(readlink $CURRENT)" $STORE/before && mv -T $STORE/before $STORE/previous; }
	mv -T $STORE/next $CURRENT
	sync $STORE
}

# All but the current one and the one before, and then each blob that no set has.
forget_sets() {
	for kept in "$STORE"/sets/*; do
		[ "$kept" = "$(readlink -f $CURRENT)" ] || [ "$kept" = "$(readlink -f $STORE/previous)" ] || rm -rf "$kept"
	done
	stat -c '%h %n' $STORE/blobs/* 2>/dev/null | sed -n 's/^1 //p' | while read -r blob; do rm "$blob"; done
}
