// SPDX-License-Identifier: MIT
/* A text, two files and a request, with the host's tokenizer as the reference. */
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "prompt.h"

static struct tok_vocab *vocab;
static struct tok_encoder *encoder;

/* This runs before the harness forks, so that a program loads the vocabulary only once. */
static void __attribute__((constructor)) load_vocab(void)
{
	struct tok_error error;

	if (unavailable(ANY_FORM))
		return;
	if (tok_vocab_load(getenv("BPE_VOCAB"), &vocab, &error))
		die(__FILE__, __LINE__, error.msg);
	encoder = tok_encoder_new(vocab);
	must(encoder);
}

const struct tok_vocab *host_vocab(void)
{
	return vocab;
}

char *make_text(size_t len, unsigned int seed)
{
	static const char *const words[] = {
		" the", " kettle", " isn't", " on", " Block", " extent", ".", ",", "\n", "\r\n\r\n",
		"   ", " 1729", " 31415926", " naïve", " größer", " чайник", " 水が沸いた", "。",
		" 주전자", " إبريق", " 🫖", " x[i]++;", "<|endoftext|>", "<|eot_id|>",
	};
	char *text = malloc(len + 32);

	must(text);
	for (char *end = text; end < text + len;)
		end = stpcpy(end, words[rand_r(&seed) % (sizeof(words) / sizeof(words[0]))]);
	return text;
}

void job_init(struct job *job, size_t len, unsigned int seed)
{
	job->text = make_text(len, seed);
	job->len = len;
	job->in = new_file();
	job->out = new_file();
	put(job->in, job->text, len, 0);
	job->args = (struct bpe_tokenize){
		.in_fd = job->in, .in_len = len, .out_fd = job->out, .out_len = 1024 * GIB,
	};

	/* A base-only device needs these flags, and uses all the output that it is given. */
	if (!(query(job->in).features & BPE_QUERY_EXTENDED)) {
		job->args.flags = BPE_F_SPECIAL | BPE_F_NO_NUL;
		job->args.out_len = (4 * len + 8 * KIB) & ~(4 * KIB - 1);
	}
}

void job_free(struct job *job)
{
	free(job->text);
	close(job->in);
	close(job->out);
}

int job_run(struct job *job)
{
	return ioctl(bpe_fd(), BPE_IOC_TOKENIZE, &job->args) ? -errno : 0;
}

static uint8_t *put_le(uint8_t *to, uint32_t value, size_t size)
{
	value = htole32(value);
	return mempcpy(to, &value, size);
}

/* Returns a part for each segment, for the caller to free. */
static struct tok_part *encode_on_host(const struct job *job, struct tok_ids *ids)
{
	size_t nr = job->args.nr_segments, offset = 0;
	struct tok_part *parts = calloc(nr + 1, sizeof(*parts));
	unsigned int flags = (job->args.flags & BPE_F_SPECIAL ? TOK_SPECIAL : 0) |
			     (job->args.flags & BPE_F_STRICT ? TOK_STRICT : 0) |
			     (job->args.flags & BPE_F_NO_BOS ? TOK_NO_BOS : 0);

	must(parts);
	for (size_t i = 0; i < nr; i++) {
		parts[i].offset = offset;
		parts[i].markup = segments_of(job)[i].flags & BPE_SEG_MARKUP;
		offset += segments_of(job)[i].len;
	}
	must(nr ? !tok_encode_parts(encoder, job->text, job->len, parts, nr, flags, ids) :
		  !tok_encode(encoder, job->text, job->len, flags, ids));
	return parts;
}

bool starts_are_right(const struct job *job)
{
	struct tok_ids ids = {};
	struct tok_part *parts = encode_on_host(job, &ids);
	bool right = true;

	for (size_t i = 0; i < job->args.nr_segments; i++)
		right &= starts_of(job)[i] == parts[i].start;
	free(parts);
	free(ids.id);
	return right;
}

void *job_expected(const struct job *job, size_t *size, uint64_t *nr_tokens)
{
	uint32_t flags = job->args.flags;
	struct tok_ids ids = {};
	uint8_t *result, *end;

	free(encode_on_host(job, &ids));
	result = malloc(4 * ids.nr + 4);
	must(result);

	end = flags & (BPE_F_NO_HEADER | BPE_F_TO_MEMORY) ? result : put_le(result, ids.nr, 4);
	for (size_t i = 0; i < ids.nr; i++)
		end = put_le(end, ids.id[i], flags & BPE_F_U16 ? 2 : 4);

	*size = flags & BPE_F_COUNT_ONLY ? 0 : end - result;
	*nr_tokens = ids.nr;
	free(ids.id);
	return result;
}

bool job_is_right(const struct job *job)
{
	const struct bpe_tokenize *args = &job->args;
	const char *wrong = NULL;
	uint64_t nr_tokens;
	size_t size;
	void *result = job_expected(job, &size, &nr_tokens);

	if (args->nr_tokens != nr_tokens || args->out_bytes != size)
		wrong = "the answer";
	else if (args->reason || args->nvme_status)
		wrong = "the status";
	else if (args->out_addr ? memcmp(ids_of(job), result, size) != 0 :
				  size && !holds(job->out, result, size, args->out_offset))
		wrong = "the output";
	else if (args->starts && !starts_are_right(job))
		wrong = "a start";
	if (wrong)
		fprintf(stderr, "# %s is wrong: %llu tokens in %llu bytes, expected %llu in %zu\n",
			wrong, args->nr_tokens, args->out_bytes, (unsigned long long)nr_tokens,
			size);
	free(result);
	return !wrong;
}
