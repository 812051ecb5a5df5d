# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Recordings that are cut short at any moment.

# In milliseconds of CLOCK_BOOTTIME, rounded down
uptime_ms() {
	local seconds

	read -r seconds _ </proc/uptime
	echo $((10#${seconds/./} * 10))
}

sleep_ms() {
	sleep "$1e-3"
}

has_no_bpf() {
	[ -z "$(PATH=$PATH:/usr/sbin bpftool link && PATH=$PATH:/usr/sbin bpftool prog)" ]
}

# record_until BACKEND [DELAY_MS]: prints when it was killed, or else how long it took. The pipe
# stays open until the command and every helper have ended.
record_until() {
	local start reader

	rm -f pipe out.bin
	mkfifo pipe
	cat pipe >app.out &
	reader=$!
	start=$(uptime_ms)
	# shellcheck disable=SC2016 # for the inner shell
	gputrace record --backend "$1" -- sh -c 'echo started
		queues --signals --packets 600 --kernel-us 1500 >/dev/null; echo status $?' >pipe 2>record.err &
	if [ $# = 2 ]; then
		sleep_ms "$2"
		uptime_ms
		kill -KILL $! || :
	fi
	wait $! "$reader"
	[ $# = 2 ] || echo $(($(uptime_ms) - start))
	await has_no_bpf
}

# Attaches, records a little, and leaves in good order. Sets $attach_ms.
visit() {
	local start

	start=$(uptime_ms)
	attach -o "$1" -p "${app:?}"
	attach_ms=$(($(uptime_ms) - start))
	sleep 0.2
	kill -INT "${recorder:?}"
	wait "$recorder"
}

# interrupt_attach SIGNAL
interrupt_attach() {
	gputrace record -o cut.bin -p "$app" 2>record.err &
	sleep_ms $((RANDOM % attach_ms))
	kill "-$1" $!
	wait $! || [ $? = $((128 + $(kill -l "$1"))) ]
}

# The recorder may find no process or no runtime, but it must end by itself.
attach_to_one_that_exits() {
	local brief status=0

	queues --packets $((1 + RANDOM % attach_ms)) --kernel-us 1000 >/dev/null &
	brief=$!
	gputrace record -o brief.bin -p $brief 2>record.err || status=$?
	[ $status = 0 ] || grep -qE 'no such process|no HSA runtime' record.err
	wait $brief
}

# come_and_go ROUNDS: half of them leave visit.N.bin.
come_and_go() {
	local round

	RANDOM=1
	for ((round = 0; round < $1; round++)); do
		case $((round % 6)) in
		1) interrupt_attach TERM ;;
		3) interrupt_attach KILL ;;
		5) attach_to_one_that_exits ;;
		*) visit "visit.$round.bin" ;;
		esac
		kill -0 "$app"
	done
}
