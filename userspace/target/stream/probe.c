// SPDX-License-Identifier: MIT
#include <string.h>

#include "probe.h"
#include "target/base/log.h"

#define NO_STREAMS	"hosts must decode gzip, zstd and Parquet themselves, since "

void probe_begin(struct decoder *decoder, const char *program, uint64_t memory)
{
	const struct decoder_task task = {
		.version = CHANNEL_VERSION,
		.codec = BPE_NVME_CODEC_PARQUET,
		.memory = memory,
	};
	int err = decoder_start(decoder, program, &task);

	if (err)
		log_line(NO_STREAMS "%s cannot run: %s", program, strerror(-err));
}

uint32_t probe_end(struct decoder *decoder, const char *program)
{
	const struct decoder_wait wait = { .give_up = boottime_ms() + DECODER_START_MS };
	struct message message;
	int err;

	if (!decoder->pid)
		return 0;
	err = decoder_receive(decoder, &message, sizeof(message), &wait);
	decoder_reap(decoder, 0);
	if (err) {
		log_line(NO_STREAMS "%s does not answer", program);
		return 0;
	}
	if (message.type != MESSAGE_READY) {
		log_line(NO_STREAMS "%s cannot close its sandbox: %s", program,
			 strerror((int)message.value));
		return 0;
	}
	if (message.value)
		return BPE_NVME_FEAT_STREAMS | BPE_NVME_FEAT_PARQUET;
	log_line("hosts must decode Parquet themselves, since the Arrow plug-in does not load");
	return BPE_NVME_FEAT_STREAMS;
}
