# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Completion for gputrace and gputraced. It all comes from their --help, so it cannot go stale.

# Reads a --help. Prints the words that can follow the command or, given one, the option $1.
_gputrace_words() {
	awk -v option="$1" '
		/^[A-Z][a-z]*:$/ { heading = toupper($0); next }
		/^$/ { heading = ""; wanted = 0 }
		/^  [a-z]/ && heading != "" { listed[heading] = listed[heading] $1 "\n"; next }
		match($0, /^(Usage:|  or:).*\[OPTION\.\.\.\] [a-z]+/) {
			verbs = verbs part[split(substr($0, 1, RLENGTH), part, " ")] "\n"
		}
		/^  (-., |    )--/ {
			split(substr($0, 7), part, " ")
			name = value = part[1]
			sub(/\[?=.*/, "", name)
			value = substr(value, length(name) + 1)
			options = options name (value ~ /^=/ ? "=" : "") "\n"
			wanted = name == option || $1 == option ","
			if (wanted && value ~ /^=/)
				kind = substr(value, 2)
		}
		wanted { description = description $0 }
		END {
			if (option == "") {
				printf "%s%s%s", listed["COMMANDS:"], verbs, options
			} else if (kind == "") {
				exit 1
			} else if (kind ~ /\|/) {
				gsub(/\|/, "\n", kind)
				print kind
			} else if ((kind "S:") in listed) {
				printf "%s", listed[kind "S:"]
			} else if (kind ~ /^(FILE|PATH|DIR)$/) {
				print kind
			} else {
				while (match(description, /\047[a-z]+\047/)) {
					print substr(description, RSTART + 1, RLENGTH - 2)
					description = substr(description, RSTART + RLENGTH)
				}
			}
		}'
}

_gputrace_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "$word")
}

# What follows "record --" is a command of its own.
_gputrace_traced_command() {
	if declare -F _command_offset >/dev/null; then
		_command_offset "$1"
	elif [ "$COMP_CWORD" = "$1" ]; then
		_gputrace_offer -c
	fi
}

_gputrace() {
	local program=("${1/#\~\//$HOME/}") word=$2 option=$3 first=1 help words i

	COMPREPLY=()
	if [[ $1 != *gputraced && $COMP_CWORD -gt 1 ]]; then
		program+=("${COMP_WORDS[1]}")
		first=2
	fi
	for ((i = first; i < COMP_CWORD; i++)); do
		[ "${COMP_WORDS[i]}" = -- ] || continue
		[ "${COMP_WORDS[1]}" != record ] || _gputrace_traced_command $((i + 1))
		return 0
	done
	# bash makes three words of --level=faults.
	[ "$option" != = ] || option=${COMP_WORDS[COMP_CWORD - 2]}

	help=$(LC_ALL=C ARGP_HELP_FMT='' "${program[@]}" --help 2>/dev/null) || return 0
	if [[ $option == -* ]] && words=$(_gputrace_words "$option" <<<"$help"); then
		case $words in
		FILE | PATH) ;;
		DIR) compopt +o default -o dirnames 2>/dev/null ;;
		*)
			compopt +o default 2>/dev/null
			_gputrace_offer -W "$words"
			;;
		esac
	elif [[ $word == -* ]]; then
		_gputrace_offer -W "$(_gputrace_words '' <<<"$help")"
		[[ ${COMPREPLY[*]} != *= ]] || compopt -o nospace 2>/dev/null
	elif [ "$COMP_CWORD" = $first ]; then
		_gputrace_offer -W "$(_gputrace_words '' <<<"$help")" -X '-*'
	fi
	return 0
}

complete -o default -F _gputrace gputrace gputraced
