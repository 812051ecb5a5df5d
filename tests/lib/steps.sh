# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# What a user does, in steps. $ROCM chooses the workloads' runtime.
set -eE
trap 'echo "failed: $BASH_COMMAND" >&2; cat record.err >&2 2>/dev/null || :' ERR
trap 'kill $(jobs -p) 2>/dev/null || :' EXIT
PATH=$BUILD:$BUILD/tests/rocm-${ROCM:-7.2}:$PATH

# await COMMAND...: until it succeeds, for at most four minutes.
await() {
	local deadline=$((SECONDS + ${PATIENCE:-240}))

	until "$@"; do
		[ $SECONDS -lt $deadline ] || echo "waited in vain for: $*" >&2
		[ $SECONDS -lt $deadline ]
		sleep 0.1
	done
}

is_ready() {
	kill -0 "$app" || exit 1
	[ -e ready ]
}

# start COMMAND...: runs a workload up to its gate, and sets $app.
start() {
	"$@" --gate "$PWD" >>app.out &
	app=$!
	await is_ready
}

is_recording() {
	grep -qs '^gputrace: recording' record.err && return
	kill -0 "$recorder" || { cat record.err >&2 && exit 1; }
	return 1
}

# attach OPTION...: starts recording in the background, and sets $recorder.
attach() {
	rm -f record.err
	gputrace record "$@" 2>record.err &
	recorder=$!
	await is_recording
}

# Opens the gate, and waits for the workload and the recorder.
finish() {
	touch go
	wait "$app"
	wait "$recorder"
}

launched() {
	gputrace record -- "$@" >app.out
}

# The agent cannot attach, so there the same workload is launched.
attached() {
	if [ "${BACKEND:-}" = agent ]; then
		launched "$@"
		return
	fi
	start "$@"
	attach -p "$app"
	finish
}

# The file of the library that a workload links whose name starts with $2.
library_of() {
	LD_TRACE_LOADED_OBJECTS=1 "$1" | awk -v name="$2" 'index($1, name) == 1 { print $3 }'
}

# Only in the guest, whose kernel is in the cache.
insert_module() {
	local modules=("$CACHE"/linux-*/lib/modules/"$(uname -r)")

	grep -q gputrace.guest /proc/cmdline
	/sbin/modprobe -d "${modules[0]%/lib/modules/*}" "$1"
}

# driver VERB KEY=VALUE...: one command for the test module, from this very process. Sets $answer.
driver() {
	local control status=0

	exec {control}<>/dev/fake_gpu || return
	echo "$*" >&"$control" || status=1
	read -r -u "$control" answer || :
	exec {control}>&-
	[ $status = 0 ] || echo "driver $*: ${answer:-failed}" >&2
	return $status
}

# load_driver [--without-btf]: amdgpu, and the test module with the emulator's first two GPUs.
load_driver() {
	local built kind=with-btf loaded=without-btf name

	built=$BUILD/tests/driver/$(uname -r)
	if ! grep -q gputrace.guest /proc/cmdline; then
		echo "load_driver: only in the guest" >&2
		return 1
	fi
	[ "${1:-}" != --without-btf ] || kind=without-btf
	[ ! -e /sys/kernel/btf/amdgpu ] || loaded=with-btf
	for name in fake_gpu amdgpu gpu_sched; do
		[ $kind = $loaded ] || [ ! -e /sys/module/$name/initstate ] || /sbin/rmmod $name || return
	done
	while read -r name; do
		[ -e "/sys/module/$name/initstate" ] || /sbin/insmod "$built/$kind/$name.ko" || return
	done <"$built/order"
	[ -e /sys/module/fake_gpu ] || /sbin/insmod "$built/fake_gpu.ko" || return
	driver device gpu=0 id=53902 bus=0x0c && driver device gpu=1 id=12959 bus=0x1b
}

# open_smi [gpu=N]: sets $smi to a real SMI descriptor that gets every event of every process.
open_smi() {
	driver smi "$@" || return
	smi=${answer#fd=}
	printf '\377\377\377\377\377\377\377\377' >&"$smi"
}

# cases PROGRAM PATTERN: those of a faulting program that match, as commands for each_case.
cases() {
	"$1" --list | grep -E "$2" | sed "s|^|$1 --case |"
}

# Every case that fails by itself.
failing_cases() {
	cases "$1" . | grep -v 'case hang'
}

# record_each OPTION...: records the commands on standard input, one after another.
record_each() {
	sed 's/$/ --linger-ms 0/' >each.sh
	echo true >>each.sh
	ulimit -c 0
	gputrace record "$@" -- sh each.sh >app.out 2>record.err
}
