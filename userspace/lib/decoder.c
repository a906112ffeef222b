// SPDX-License-Identifier: MIT
/* Ids back to text as they come, in whole characters. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

#define REPLACEMENT	"\xef\xbf\xbd"
#define REPLACEMENT_LEN	(sizeof(REPLACEMENT) - 1)
#define MAX_CHAR_LEN	4

struct bpe_decoder {
	const struct tok_vocab *vocab;
	unsigned int flags;
	struct tok_decoder state;
	/* The start of a character, valid so far. */
	uint8_t held[MAX_CHAR_LEN];
	size_t nr_held;
	char *out;
	size_t cap;
	struct tok_bytes raw;	/* the bytes of several ids, before they are checked */
};

/* The length of the character that @lead begins, or 0 if it begins none. */
static size_t char_len(uint8_t lead)
{
	if (lead < 0x80)
		return 1;
	if (lead < 0xc2 || lead > 0xf4)
		return 0;
	return lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
}

/* The second byte rules out overlong forms, surrogates and what lies past U+10FFFF. */
static bool continues(const struct bpe_decoder *dec, uint8_t byte)
{
	uint8_t lead = dec->nr_held == 1 ? dec->held[0] : 0;
	uint8_t min = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
	uint8_t max = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;

	return byte >= min && byte <= max;
}

/* Each incomplete character becomes one U+FFFD, as the Unicode Standard recommends. */
static char *put_byte(struct bpe_decoder *dec, char *out, uint8_t byte)
{
	size_t len;

	if (byte < 0x80 && !dec->nr_held) {
		*out = (char)byte;
		return out + 1;
	}
	if (dec->nr_held && !continues(dec, byte)) {
		out = mempcpy(out, REPLACEMENT, REPLACEMENT_LEN);
		dec->nr_held = 0;
	}
	dec->held[dec->nr_held++] = byte;
	len = char_len(dec->held[0]);
	if (dec->nr_held < len)
		return out;
	dec->nr_held = 0;
	return len ? mempcpy(out, dec->held, len) : mempcpy(out, REPLACEMENT, REPLACEMENT_LEN);
}

static char *put_bytes(struct bpe_decoder *dec, char *out, const uint8_t *bytes, size_t nr)
{
	for (size_t i = 0; i < nr; i++)
		out = put_byte(dec, out, bytes[i]);
	return out;
}

/* No byte, held or new, grows to more than a replacement. */
static int make_room(struct bpe_decoder *dec, size_t nr_bytes)
{
	size_t cap = (nr_bytes + MAX_CHAR_LEN) * REPLACEMENT_LEN;
	char *out;

	if (cap <= dec->cap)
		return 0;
	out = realloc(dec->out, cap);
	if (!out)
		return fail_no_memory();
	dec->out = out;
	dec->cap = cap;
	return 0;
}

static void start_text(struct bpe_decoder *dec)
{
	dec->nr_held = 0;
	dec->state = (struct tok_decoder){ .skip_special = dec->flags & BPE_DECODE_SKIP_SPECIAL };
}

int bpe_decoder_open(const struct bpe_context *ctx, unsigned int flags,
		     struct bpe_decoder **decoder)
{
	int err;

	if (!decoder)
		return fail(-EINVAL, "bpe_decoder_open() needs a place for the decoder");
	*decoder = NULL;
	if (flags & ~(BPE_DECODE_BYTES | BPE_DECODE_SKIP_SPECIAL))
		return fail(-EINVAL, "unknown flags %#x", flags);
	err = need_vocab(ctx);
	if (err)
		return err;

	*decoder = malloc(sizeof(**decoder));
	if (!*decoder)
		return fail_no_memory();
	**decoder = (struct bpe_decoder){ .vocab = ctx->vocab, .flags = flags };
	start_text(*decoder);
	return 0;
}

/* Gives the caller @nr decoded bytes, after which the decoder is in @state. */
static inline int hand_out(struct bpe_decoder *dec, const struct tok_decoder *state,
			   const void *bytes, size_t nr, const char **text, size_t *len)
{
	int err = make_room(dec, nr);
	char *end;

	if (err)
		return err;
	dec->state = *state;
	end = dec->flags & BPE_DECODE_BYTES ? mempcpy(dec->out, bytes, nr) :
					      put_bytes(dec, dec->out, bytes, nr);
	*end = '\0';
	*text = dec->out;
	*len = end - dec->out;
	return 0;
}

int bpe_decoder_next(struct bpe_decoder *decoder, uint32_t id, const char **text, size_t *len)
{
	struct tok_decoder state;
	const void *bytes;
	size_t nr;

	if (!decoder || !text || !len)
		return fail(-EINVAL, "bpe_decoder_next() was passed a null pointer");
	state = decoder->state;
	bytes = tok_decode(decoder->vocab, &state, id, &nr);
	return bytes ? hand_out(decoder, &state, bytes, nr, text, len) : fail_unknown_id(id);
}

int bpe_decoder_next_ids(struct bpe_decoder *decoder, const uint32_t *ids, size_t nr_ids,
			 const char **text, size_t *len)
{
	struct tok_decoder state;

	if (!decoder || (!ids && nr_ids) || !text || !len)
		return fail(-EINVAL, "bpe_decoder_next_ids() was passed a null pointer");
	state = decoder->state;
	decoder->raw.len = 0;
	return decode_append(decoder->vocab, &state, ids, nr_ids, &decoder->raw) ?:
	       hand_out(decoder, &state, decoder->raw.data, decoder->raw.len, text, len);
}

int bpe_decoder_finish(struct bpe_decoder *decoder, const char **text, size_t *len)
{
	if (!decoder || !text || !len)
		return fail(-EINVAL, "bpe_decoder_finish() was passed a null pointer");
	*text = decoder->nr_held ? REPLACEMENT : "";
	*len = strlen(*text);
	start_text(decoder);
	return 0;
}

void bpe_decoder_close(struct bpe_decoder *decoder)
{
	if (!decoder)
		return;
	free(decoder->raw.data);
	free(decoder->out);
	free(decoder);
}
