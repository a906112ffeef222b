#!/bin/sh
# SPDX-License-Identifier: MIT
#
# The sidecar admits the hosts that nvmet admits, and no others.
# shellcheck disable=SC2317 # check() calls the functions
# shellcheck source=selftests/nvmet/kit.sh
. "${0%/*}/kit.sh"

other=nqn.2026-12.io.bpe:other

# connects PORT OPTIONS: as the other host.  The controller is deleted again.
connects() {
	(
		printf %s "transport=tcp,traddr=127.0.0.1,trsvcid=$1,nqn=$nqn,nr_io_queues=1,\
keep_alive_tmo=30,hostnqn=$other,hostid=b9e00000-0000-4000-8000-000000000099$2" >&3 || exit
		IFS='=,' read -r _ instance _ <&3
		echo 1 >"/sys/class/nvme/nvme$instance/delete_controller"
	) 3<>/dev/nvme-fabrics
}

# nvmet listens on the first port.  The sidecar reloads by itself, a moment after a change.
both_admit() {
	connects 4420 "${1-}"
	await connects 4421 "${1-}"
}

both_refuse() {
	not connects 4420 "${1-}"
	await not connects 4421 "${1-}"
	sidecar_answers
}

# No setting has changed since the last check, so the first answer must be the right one.
both_refuse_at_once() {
	not connects 4420 "$1"
	not connects 4421 "$1"
}

allow() {
	mkdir -p "$nvmet/hosts/$1"
	ln -s "$nvmet/hosts/$1" "$subsystem"/allowed_hosts/
}

any_host() { both_admit; }

a_host_that_is_not_listed() {
	# nvmet admits nobody between these two steps, and the sidecar would drop our own path.
	sidecar stop
	echo 0 >"$subsystem"/attr_allow_any_host
	allow "$(cat /etc/nvme/hostnqn)"
	sidecar resume
	both_refuse
	prompt_is_right "$dir"
}

a_listed_host() {
	allow "$other"
	both_admit
}

secrets() {
	[ -e "$nvmet"/hosts/"$other"/dhchap_key ] || skip "this kernel has no authentication"
	own=$(nvme gen-dhchap-key -n "$other") ours=$(nvme gen-dhchap-key -n "$other")
	echo "$own" >"$nvmet"/hosts/"$other"/dhchap_key
	echo "$ours" >"$nvmet"/hosts/"$other"/dhchap_ctrl_key
	both_refuse
	both_admit ",dhchap_secret=$own,dhchap_ctrl_secret=$ours"
	both_refuse_at_once ",dhchap_secret=$ours"
	both_refuse_at_once ",dhchap_secret=$own,dhchap_ctrl_secret=$own"
	echo ",dhchap_secret=$own" >"$tmp/credentials"
}

a_host_that_is_taken_off_the_list() {
	credentials=$(cat "$tmp/credentials" || true)
	both_admit "$credentials"
	rm "$subsystem"/allowed_hosts/"$other"
	both_refuse "$credentials"
}

check any_host
check a_host_that_is_not_listed
check a_listed_host
check secrets
check a_host_that_is_taken_off_the_list
sidecar stop
rm -f "$subsystem"/allowed_hosts/*
rmdir $nvmet/hosts/*
echo 1 >$subsystem/attr_allow_any_host
sidecar resume
finish
