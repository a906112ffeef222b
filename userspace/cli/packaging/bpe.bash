# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Commands and options come from --help, so they always match the installed program.

_bpe()
{
	local cur prev words cword split choices
	_init_completion -s || return
	local program=${1/#\~/$HOME} command=${words[1]}

	if ((cword == 1)) || [[ $command == help ]]; then
		choices=$("$program" --help 2>/dev/null | sed -n 's/^  \([a-z]\+\) .*/\1/p')
		mapfile -t COMPREPLY < <(compgen -W "$choices help --help --version" -- "$cur")
		return
	fi

	case $command:$prev in
	*:--backend) choices="auto device host" ;;
	corpus:--format) choices="megatron llmc raw npy" ;;
	decode:--format) choices="text bin megatron llmc npy raw raw16 raw32" ;;
	*:--format) choices="text bin" ;;
	*:--input) choices="parquet arrow csv jsonl text" ;;
	*:-j | *:--threads | *:--field | *:--separator | *:--shard | *:--eod | \
		*:--file-tokens | *:--min-file-tokens | *:--shuffle | *:--max-uncut | \
		*:--markup | *:--text | *:--max-tokens)
		return
		;;
	*:--range)
		_filedir
		compopt -o nospace 2>/dev/null
		return
		;;
	*:--scratch-dir)
		_filedir -d
		return
		;;
	*)
		if [[ $cur == -* && $split != true ]]; then
			choices="--help $("$program" help "$command" 2>/dev/null |
				grep -E '^ +-' | grep -oE -- '--[a-z][a-z-]*' | grep -vx -- --help)"
		elif [[ $command == @(attach|detach|unfence|stats) && $cur != /dev/disk* ]]; then
			choices=$(compgen -G '/dev/nvme*n*' | grep -E 'nvme[0-9]+n[0-9]+$')
		else
			_filedir
			return
		fi
		;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$cur")
}

complete -F _bpe bpe
