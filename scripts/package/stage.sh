# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# What the packages share. Each lays its files out in a directory under $WORK, and packs that.
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=scripts/lib/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib/common.sh"

umask 022
IDENTITY=$("$TOP/scripts/version")
VERSION=$("$TOP/scripts/version" --package)
SUMMARY='tracer and fault recorder for AMD GPUs'
DESCRIPTION='gputrace shows what AMD GPUs were asked to do, and explains why they faulted.
It needs no change to a HIP or HSA program. gputraced does so for every job on
a node; installing this package neither enables nor starts it.'
export IDENTITY VERSION SUMMARY DESCRIPTION

WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT

# stage BUILD ROOT PREFIX MAKE-ARGUMENT...: installs what is built, with the manual and examples.
stage() {
	local build prefix=$2$3 doc=$2$3/share/doc/gputrace

	build=$(realpath "$1")
	# The caller's install settings are not the package's.
	env -u MAKEFLAGS -u BASH_COMPLETIONS -u ZSH_COMPLETIONS -u UNITS \
		make -sC "$TOP" -o all BUILD="$build" DESTDIR="$2" PREFIX="$3" "${@:4}"
	strip --strip-debug "$prefix"/{bin/gputrace,sbin/gputraced,lib/gputrace/*.so}
	gzip -9n "$prefix"/share/man/man?/*
	install -Dm644 -t "$doc" "$TOP/README.md"
	install -Dm644 -t "$doc/Documentation" "$TOP"/Documentation/*.{md,png}
	install -Dm644 -t "$doc/LICENSES" "$TOP"/LICENSES/*
	install -Dm644 -t "$doc/examples" "$TOP"/scripts/deploy/{*.yml,gputraced.*}
	install -Dm755 -t "$doc/examples" "$TOP/scripts/deploy/slurm-epilog"
}

# tarball DIRECTORY: packs it as $WORK/NAME.tar.gz, without the builder's name.
tarball() {
	tar -C "${1%/*}" --sort=name --owner=0 --group=0 --numeric-owner --mode=u+w,go-w,a+rX \
		-czf "$WORK/${1##*/}.tar.gz" "${1##*/}"
}

# deliver FILE DIRECTORY: and prints where it is.
deliver() {
	install -Dm644 -t "$2" "$1"
	echo "$2/${1##*/}"
}
