# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# What an administrator and two users do on a node that has the daemon.

export GPUTRACE_SOCKET=$PWD/control
ALICE=65534 BOB=1
ulimit -c 0

is_serving() {
	grep -qs '^gputrace: recording' record.err && return
	kill -0 "$daemon" || { cat record.err >&2 && exit 1; }
	return 1
}

# serve OPTION...: starts the daemon, and sets $daemon.
serve() {
	rm -f record.err
	gputraced --state-dir "$PWD/state" --socket "$GPUTRACE_SOCKET" "$@" 2>record.err &
	daemon=$!
	await is_serving
}

stop_serving() {
	kill "$daemon"
	wait "$daemon"
}

# as UID COMMAND...
as() {
	setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}"
}

# get PATH [PORT]
get() {
	timeout 60 busybox wget -qO- "http://127.0.0.1:${2:-9464}$1"
}

# metric PATTERN: the sum of the series that match.
metric() {
	get /metrics | awk -v pattern="$1" '!/^#/ && $0 ~ pattern { sum += $NF } END { print sum + 0 }'
}

metric_is() {
	[ "$(metric "$1")" = "$2" ]
}

metric_reaches() {
	[ "$(metric "$1")" -ge "$2" ]
}

# serve_beside QUEUES...: starts the daemon beside that workload, which keeps 64 slots full.
serve_beside() {
	start "$@" --packets 1000000 --ring-size 64
	serve
	touch go
	await metric_reaches ^gputrace_dispatches_total 50
}

logged() {
	[ "$(grep -c "$1" record.err)" -ge "${2:-1}" ]
}

fault() {
	"$@" --case use_after_free --linger-ms 0 >>app.out 2>>app.err || :
}

# in_container UID RUNTIME COMMAND...: with namespaces and a copy of the runtime that are its own
in_container() {
	# shellcheck disable=SC2016 # for the inner shell
	unshare -mpf --mount-proc bash -c 'mount -t tmpfs none /mnt; cp "$1" /mnt
		setpriv --reuid $0 --regid $0 --clear-groups env "LD_PRELOAD=/mnt/${1##*/}" "${@:2}"; :' "$@"
}

join_cgroup() {
	mkdir -p "/sys/fs/cgroup/$1"
	echo 0 >"/sys/fs/cgroup/$1/cgroup.procs"
}

# Alice's job faults in a pod, Bob's hangs, and another of his runs well.
two_users() {
	local id runtime

	id=$(echo pod | sha256sum | cut -c-64)
	runtime=$(library_of "$(command -v hsa_faults)" libhsa-runtime64)
	mkdir logs
	touch "logs/train-0_vision_worker-$id.log"
	serve --hang-timeout 3 --container-logs "$PWD/logs"
	(
		join_cgroup slurmstepd.scope/job_72/step_0
		export SLURM_JOB_ID=forged SLURM_PROCID=3
		exec setpriv --reuid $BOB --regid $BOB --clear-groups hsa_faults --case hang_kernel
	) >>app.out &
	export hung=$!
	(
		join_cgroup "kubepods/cri-containerd-$id.scope"
		SLURM_JOB_ID=71 fault in_container $ALICE "$runtime" hsa_faults
	)
	SLURM_JOB_ID=73 as $BOB queues >/dev/null
	await metric_is ^gputrace_incidents_total 2
	await metric_reaches ^gputrace_stalled_queues 1
}

# ask_for_all UID: leaves in a directory of that name all that the user can get.
ask_for_all() {
	local file

	mkdir -m 777 "$1"
	as "$1" gputrace incidents --json >"$1/incidents"
	as "$1" gputrace incidents --quiet --save "$1/saved"
	as "$1" gputrace top --json >"$1/top"
	as "$1" gputrace dump -o "$1/dump.bin"
	for file in state/incidents/*.json; do
		as "$1" gputrace incidents "$(basename "$file" .json)" >>"$1/by_id" 2>/dev/null || :
	done
	for file in state/*/*; do
		as "$1" cat "$file" >>"$1/files" 2>/dev/null || :
	done
}

# What the daemon holds
holdings() {
	find "/proc/$daemon/fd" -type l -printf '%l\n' 2>/dev/null | tr -d 0-9 | sort | uniq -c
}

holds_no_more() {
	holdings | awk 'NR == FNR { held[$2] = $1; next } $1 > held[$2]' baseline - >surplus
	[ ! -s surplus ]
}

holds_more() {
	! holds_no_more
}

anonymous_kib() {
	awk '$1 == "RssAnon:" { print $2 }' "/proc/$daemon/status"
}

memory_is_as_before() {
	echo "from $baseline_kib to $(anonymous_kib) KiB" >surplus
	[ "$(anonymous_kib)" -le $((baseline_kib + $1)) ]
}

short_lived() {
	queues --packets 8 >/dev/null
}

# end_together COUNT: that many processes, all woken by the closing of one pipe
end_together() {
	sleep 1 | {
		for _ in $(seq "$1"); do read -r <&0 & done
		wait
	}
}

is_tracked() {
	gputrace top --json | grep -q '"pid"[^}]*"queues"'
}

is_forgotten() {
	! is_tracked
}

# The first user of a library could end before its probes were in place, so this one waits.
first_user() {
	start queues --packets 8
	await is_tracked
	touch go
	wait $!
	rm go ready
}

# Once a library's probes, which stay, are in place, and an incident has touched its buffers
note_baseline() {
	first_user
	fault hsa_faults
	await logged 'incident id='
	await is_forgotten
	sleep 12
	holdings >baseline
	baseline_kib=$(anonymous_kib)
}

start_prometheus() {
	cat >prometheus.yml <<-END
		global: {scrape_interval: ${1}s, scrape_timeout: 10s, evaluation_interval: 2s}
		rule_files: [$TOP/scripts/deploy/alerts.yml]
		scrape_configs: [{job_name: gputrace, static_configs: [{targets: ['127.0.0.1:9464']}]}]
	END
	prometheus --config.file prometheus.yml --storage.tsdb.path "$PWD/series" \
		--web.listen-address 127.0.0.1:9090 2>prometheus.err &
}

# prometheus_says QUERY PATTERN
prometheus_says() {
	get "/api/v1/query?query=$1" 9090 2>/dev/null | grep -q "$2"
}

has_references() {
	[ "$(cat /sys/module/amdgpu/refcnt)" -ge "$1" ]
}

# The scheduler's one reference is the driver's.
is_unreferenced() {
	! has_references 1 && [ "$(cat /sys/module/gpu_sched/refcnt)" = 1 ]
}
