// SPDX-License-Identifier: MIT
/*
 * bpe-decoder: decodes one file for bpe-target.  Any user of a host can choose the file's
 * bytes, so it asks for none before its sandbox is closed.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "decode.h"
#include "sandbox.h"
#include "tokenizer/columns.h"

static int run(const struct decoder_task *task)
{
	bool is_table = task->codec == BPE_NVME_CODEC_PARQUET;
	struct tok_error why;
	int missing, err;

	if (task->version != CHANNEL_VERSION)
		return -EPROTO;
	missing = is_table ? tok_columns_preload(&why) : 0;
	err = sandbox_close(task->memory);
	if (err)
		return err;
	channel_tell(MESSAGE_READY, 0, !missing);
	if (missing)
		return missing;
	return is_table ? decode_rows(task) : decode_text(task);
}

/* The target blocks this signal, and an operator may want to end one decoder with it. */
static void unblock_sigterm(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_UNBLOCK, &signals, NULL);
}

int main(void)
{
	struct decoder_task task;
	struct stat channel;
	int err;

	if (fstat(CHANNEL_FD, &channel) || !S_ISSOCK(channel.st_mode)) {
		fputs("bpe-decoder: only bpe-target runs this program; see bpe-target(8)\n", stderr);
		return 2;
	}
	unblock_sigterm();
	channel_receive(&task, sizeof(task));
	err = run(&task);
	channel_tell(err ? MESSAGE_FAILED : MESSAGE_END, 0, -err);
	/* The libraries' exit handlers are not written for the sandbox. */
	_exit(err ? EXIT_FAILURE : EXIT_SUCCESS);
}
