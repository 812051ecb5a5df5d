#compdef gputrace gputraced
# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Commands and options come from --help, so they cannot go stale.

local -a program=(${(Q)words[1]/#\~\//$HOME/}) found
local dashes=${words[(i)--]}

if [[ $service == gputrace ]] && ((CURRENT > 2)); then
	program+=($words[2])
fi

if [[ $words[2] == record ]] && ((dashes < CURRENT)); then
	shift $dashes words
	((CURRENT -= dashes))
	_normal
elif compset -P '--*='; then
	_files
elif [[ $PREFIX == -* ]]; then
	found=(${(f)"$($program --help 2>/dev/null |
		sed -nE 's/^  (-., |    )(--[a-z-]+)[^ ]* */\2:/p')"})
	_describe option found
elif [[ $service == gputrace ]] && ((CURRENT == 2)); then
	found=(${(f)"$($program --help 2>/dev/null |
		sed -nE '/^Commands:/,/^$/s/^  ([a-z]+) +/\1:/p')"})
	_describe command found
else
	_files
fi
