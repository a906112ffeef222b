# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Options come from --help, so they always match the installed program.

_bpe_target()
{
	# shellcheck disable=SC2034 # _init_completion sets them all.
	local cur prev words cword split choices
	_init_completion -s -n : || return

	case $prev in
	--vocab | --backing | --secrets | --decoder)
		_filedir
		return
		;;
	--vocab-dir | --nvmet-root)
		_filedir -d
		return
		;;
	--beside-nvmet) choices=$(ls /sys/kernel/config/nvmet/subsystems 2>/dev/null) ;;
	--lba) choices="512 4096" ;;
	--listen | --advertise | --nqn | --nsid | --workers | --max-* | --*-timeout | --*-ms | \
		--*-memory | --metrics | --uuid)
		return
		;;
	*)
		choices=$("${1/#\~/$HOME}" --help 2>/dev/null | grep -E '^ +-' |
			grep -oE -- '--[a-z][a-z-]*')
		;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$cur")
}

complete -F _bpe_target bpe-target
