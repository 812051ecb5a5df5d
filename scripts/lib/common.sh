# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# What every script needs: where things are, and how to complain.

TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

# Root's home is closed to the other users that the tests run as.
if [ "$(id -u)" = 0 ]; then
	CACHE=${GPUTRACE_CACHE:-/var/cache/gputrace}
else
	CACHE=${GPUTRACE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/gputrace}
fi
export TOP CACHE

say() {
	echo "${0##*/}: $*" >&2
}

die() {
	say "$@"
	exit 1
}

# is_cached ITEM: whether scripts/fetch has nothing to do for it.
is_cached() {
	[ -e "$CACHE/$1/.complete" ] &&
		{ [ "$1" != node ] || cmp -s "$TOP/tests/perfetto/package.json" "$CACHE/node/package.json"; }
}
