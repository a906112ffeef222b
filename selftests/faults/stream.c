// SPDX-License-Identifier: MIT
/* A gzip file of JSON lines, with the host's tokenizer as the reference. */
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "stream.h"

#define HEAD		"{\"text\":\""
#define TAIL		"\"}\n"
#define DOCUMENT_LEN	(STREAM_LINE_LEN - strlen(HEAD TAIL))

void stream_init(struct stream *stream, size_t nr_lines, unsigned int seed)
{
	int in = new_file();
	gzFile file = gzdopen(dup(in), "w1");

	stream->len = nr_lines * STREAM_LINE_LEN;
	stream->text = malloc(stream->len + 1);
	must(file && stream->text);
	for (char *end = stream->text; nr_lines--;) {
		end = stpcpy(end, HEAD);
		for (size_t i = 0; i < DOCUMENT_LEN; i++)
			*end++ = "the kettle is on."[rand_r(&seed) % 17];
		end = stpcpy(end, TAIL);
	}
	must(gzfwrite(stream->text, stream->len, 1, file) == 1 && gzclose(file) == Z_OK);

	stream->decode = (struct bpe_decode_file){
		.codec = BPE_NVME_CODEC_GZIP,
		.text_len = GIB,
		.args = {
			.flags = BPE_F_NO_HEADER | BPE_F_SKIP_BAD,
			.in_fd = in,
			.in_len = stat_of(in).st_size,
			.out_fd = new_file(),
			.out_len = GIB,
			.record_mode = BPE_NVME_RECORD_JSONL,
			.key_len = 4,
			.key = "text",
		},
	};
}

void stream_free(struct stream *stream)
{
	if (!stream->text)
		return;
	free(stream->text);
	close(stream->decode.args.in_fd);
	close(stream->decode.args.out_fd);
}

int stream_run(struct stream *stream)
{
	return ioctl(bpe_fd(), BPE_IOC_DECODE, &stream->decode) ? -errno : 0;
}

bool stream_is_right(const struct stream *stream)
{
	const struct bpe_decode_file *decode = &stream->decode;
	const struct bpe_tokenize *args = &decode->args;
	size_t nr = args->nr_records, done = 0;
	uint32_t *table = calloc(nr + 1, sizeof(*table));
	char *ids = malloc(args->nr_tokens * sizeof(uint32_t) + 1);
	bool right = decode->text_bytes == nr * STREAM_LINE_LEN &&
		     decode->position == decode->start + decode->text_bytes &&
		     decode->position <= stream->len &&
		     (!decode->ended || decode->position == stream->len);

	must(table && ids);
	for (size_t i = 0; right && i < nr; i++) {
		const struct job line = {
			.text = stream->text + decode->start + i * STREAM_LINE_LEN + strlen(HEAD),
			.len = DOCUMENT_LEN,
			.args.flags = BPE_F_NO_HEADER,
		};
		uint64_t nr_tokens;
		size_t size;
		void *expected = job_expected(&line, &size, &nr_tokens);

		right = done + size <= args->nr_tokens * sizeof(uint32_t);
		if (right)
			memcpy(ids + done, expected, size);
		done += size;
		table[i] = htole32(nr_tokens);
		free(expected);
	}
	right = right && done == args->nr_tokens * sizeof(uint32_t) &&
		holds(args->out_fd, ids, done, 0) &&
		holds(args->out_fd, table, nr * sizeof(*table),
		      (off_t)(args->out_bytes - nr * sizeof(*table)));
	free(table);
	free(ids);
	return right;
}
