// SPDX-License-Identifier: MIT
/*
 * serve VOCAB: libbpe over a pipe, so that thousands of texts cost one load, and
 * a sanitized build can be tested from Python.
 *
 * A request is struct request and its bytes.  A reply is a 32-bit length and its
 * bytes; an empty one comes first, once the vocabulary has loaded.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include <bpe/bpe.h>

struct request {
	uint32_t len;
	uint32_t flags;
	uint32_t threads;	/* 0 to decode */
};

static void check(int status)
{
	if (status)
		errx(EXIT_FAILURE, "%s", bpe_error_message());
}

static void reply(const void *data, uint32_t len)
{
	if (!fwrite(&len, sizeof(len), 1, stdout) || (len && !fwrite(data, len, 1, stdout)) ||
	    fflush(stdout))
		err(EXIT_FAILURE, "write");
}

static void encode(struct bpe_context *ctx, const struct request *req, const void *text)
{
	const struct bpe_encode_options options = {
		.size = sizeof(options),
		.flags = req->flags,
		.backend = BPE_BACKEND_HOST,
		.threads = req->threads,
	};
	struct bpe_result result = { .size = sizeof(result) };
	uint32_t *ids;

	check(bpe_encode(ctx, text, req->len, &options, &ids, &result));
	reply(ids, result.nr_tokens * sizeof(*ids));
	bpe_free(ids);
}

static void decode(struct bpe_context *ctx, const struct request *req, const uint32_t *ids)
{
	size_t len;
	char *text;

	check(bpe_decode(ctx, ids, req->len / sizeof(*ids), 0, &text, &len));
	reply(text, len);
	bpe_free(text);
}

int main(int argc, char **argv)
{
	const struct bpe_options options = { .size = sizeof(options), .vocab = argv[1] };
	struct bpe_context *ctx;
	struct request req;

	if (argc != 2)
		errx(2, "usage: serve VOCAB");
	check(bpe_open(&options, &ctx));
	reply(NULL, 0);

	while (fread(&req, sizeof(req), 1, stdin)) {
		/* Allocate the exact size, so that the sanitizer sees a read past its end. */
		void *data = malloc(req.len ?: 1);

		if (!data || fread(data, 1, req.len, stdin) != req.len)
			errx(EXIT_FAILURE, "cannot read a request");
		if (req.threads)
			encode(ctx, &req, data);
		else
			decode(ctx, &req, data);
		free(data);
	}
	bpe_close(ctx);
	return EXIT_SUCCESS;
}
