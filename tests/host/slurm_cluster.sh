#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#
# slurm_cluster.sh SBATCH_ARGUMENT...: starts a Slurm of one node with eight emulated GPUs in
# ./cluster, runs one batch job on it as nobody, and waits for its end. It leaves the job's number
# in job.id, and the emulator's log in gpu.log. The status is 77 if there can be no Slurm here.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

cluster=$PWD/cluster
daemons=()
# The network has only loopback, so no port is shared. Nothing outlives the first process.
isolated=(unshare --net --uts --pid --fork --kill-child --mount-proc)

unavailable() {
	echo "$*"
	exit 77
}

check_machine() {
	local program

	for program in munged slurmctld slurmd sbatch busybox; do
		command -v $program >/dev/null || unavailable "$program is missing; run scripts/setup check"
	done
	[ "$(id -u)" = 0 ] || unavailable "slurmd needs root to start another user's job"
	"${isolated[@]}" true || unavailable "cannot make namespaces; use a privileged container"
}

# Nothing here uses cgroups, whose device rules are BPF programs in version 2.
configure() {
	mkdir -m 755 "$cluster" "$cluster"/{state,spool}
	(umask 077 && head -c 128 /dev/urandom >"$cluster/munge.key")
	# slurmd will not start without naming a version. It finds none mounted.
	echo CgroupPlugin=cgroup/v1 >"$cluster/cgroup.conf"
	cat >"$SLURM_CONF" <<-EOF
		ClusterName=test
		SlurmctldHost=localhost(127.0.0.1)
		CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
		SlurmUser=root
		AuthInfo=socket=$cluster/munge.socket
		StateSaveLocation=$cluster/state
		SlurmdSpoolDir=$cluster/spool
		SlurmctldPidFile=$cluster/slurmctld.pid
		SlurmdPidFile=$cluster/slurmd.pid
		ProctrackType=proctrack/linuxproc
		TaskPlugin=task/none
		JobAcctGatherType=jobacct_gather/none
		MpiDefault=none
		MailProg=/bin/true
		SchedulerParameters=batch_sched_delay=0
		SlurmdParameters=config_overrides
		KillWait=30
		NodeName=localhost NodeAddr=127.0.0.1 CPUs=8
		PartitionName=gpu Nodes=localhost Default=YES
	EOF
}

start() {
	"$@" >"$cluster/$1.log" 2>&1 &
	daemons=($! "${daemons[@]}")
}

stop() {
	local pid

	for pid in "${daemons[@]}"; do
		kill "$pid" 2>/dev/null || :
		timeout 5 tail -s 0.05 --pid "$pid" -f /dev/null || kill -KILL "$pid"
	done
}

# await SECONDS COMMAND...
await() {
	local deadline=$((SECONDS + $1))

	until "${@:2}"; do
		if [ $SECONDS -ge $deadline ] || ! kill -0 "${daemons[0]}"; then
			tail -n 12 "$cluster"/*.log ./*.out >&2 || :
			echo "gave up waiting for ${*:2}" >&2
			exit 1
		fi
		sleep 0.2
	done
}

controller_is_up() {
	grep -q 'Running as primary' "$cluster/slurmctld.log"
}

node_is_idle() {
	[ "$(sinfo --noheader --format %t)" = idle ]
}

# It stays in the queue until the last of its processes has gone.
job_has_ended() {
	local queue

	queue=$(squeue --noheader) && [ -z "$queue" ]
}

case ${STAGE:-} in
'')
	check_machine
	STAGE=isolated exec "${isolated[@]}" "$0" "$@"
	;;
isolated)
	[ ! -d /sys/fs/cgroup ] || mount -t tmpfs -o ro none /sys/fs/cgroup
	busybox hostname localhost
	busybox ip link set lo up
	# Slurm resolves names with AI_ADDRCONFIG, to which 127.0.0.1 alone is no address.
	busybox ip address add 127.0.0.2/8 dev lo
	# Not the first process, which must reap the orphans.
	STAGE=emulated "$GPUEMU" --gpus 8 --log gpu.log -- "$0" "$@"
	;;
emulated)
	# Inside somebody's job, these would lead to their cluster.
	unset STAGE "${!SLURM@}" "${!SBATCH_@}" "${!SRUN_@}"
	export SLURM_CONF=$cluster/slurm.conf
	configure
	trap stop EXIT
	start munged --foreground --force --socket "$cluster/munge.socket" \
		--key-file "$cluster/munge.key" --pid-file "$cluster/munged.pid" \
		--seed-file "$cluster/munged.seed"
	await 30 test -S "$cluster/munge.socket"
	start slurmctld -D
	await 30 controller_is_up
	start slurmd -D
	await 30 node_is_idle
	setpriv --reuid 65534 --regid 65534 --clear-groups sbatch --parsable "$@" >job.id
	await 200 job_has_ended
	;;
esac
