// SPDX-License-Identifier: MIT
/* A SentencePiece BPE model on its own, with the ids that sentencepiece gives. */
#include "spm.h"

struct reader {
	struct tok_model *model;
	const struct spm *spm;
	struct tok_error *err;
	uint8_t buf[MAX_TOKEN_LEN];
};

#define unsupported(rd, fmt, ...) \
	tok_fail((rd)->err, -EOPNOTSUPP, "a SentencePiece model with " fmt " is not supported", \
		 ##__VA_ARGS__)

static int read_settings(struct reader *rd)
{
	const struct spm *spm = rd->spm;
	struct tok_model_size size = { .ids = spm->nr, .merges = spm->nr };

	if (spm->treat_whitespace_as_suffix)
		return unsupported(rd, "\"treat_whitespace_as_suffix\"");
	if (!spm->escape_whitespaces)
		return unsupported(rd, "\"escape_whitespaces\" off");
	for (const struct spm_piece *p = spm->piece; p < spm->piece + spm->nr; p++) {
		size.bytes += p->text.len;
		size.added += p->type != SPM_NORMAL;
	}
	rd->model->chars = true;
	rd->model->marks_early = true;
	rd->model->fuse_unk = true;
	return tok_model_alloc(rd->model, &size, rd->err);
}

static int read_byte(struct reader *rd, uint32_t id, struct spm_text text)
{
	int byte = parse_byte_token(text.str, text.len);

	if (byte < 0 || !rd->spm->byte_fallback)
		return invalid(rd, "piece %u is a byte that the model cannot use", id);
	return tok_model_add_token(rd->model, id, &(uint8_t){ byte }, 1, TOK_TOKEN_BYTE, rd->err);
}

/* sentencepiece never finds these in a text.  They match only where special tokens do. */
static int read_special(struct reader *rd, uint32_t id, const struct spm_piece *piece)
{
	const uint8_t *p = (const uint8_t *)piece->text.str;
	struct spm_text eos = rd->spm->named[1];

	/* The exception is a single character, which is looked up without being merged. */
	if (piece->type == SPM_CONTROL && rune_at(p, p + piece->text.len).len == piece->text.len)
		return unsupported(rd, "the one-character control symbol \"%s\"", piece->text.str);
	if (piece->type == SPM_UNKNOWN) {
		if (rd->model->unk != TOK_NO_ID)
			return invalid(rd, "the model has two unknown pieces");
		rd->model->unk = id;
	} else if (!strcmp(piece->text.str, eos.str)) {
		rd->model->declared.eos = id;
		declare_stop_id(rd->model, id);
	}
	return tok_model_add_added(rd->model, id, p, piece->text.len, TOK_ADDED_SPECIAL, rd->err);
}

static int read_piece(struct reader *rd, uint32_t id)
{
	const struct spm_piece *piece = &rd->spm->piece[id];
	struct spm_text text = piece->text;
	struct tok_model *model = rd->model;
	size_t len = decode_word(model, text.str, text.len, rd->buf);

	if (piece->type == SPM_BYTE)
		return read_byte(rd, id, text);
	if (piece->type == SPM_UNKNOWN || piece->type == SPM_CONTROL)
		return read_special(rd, id, piece);
	/* sentencepiece merges through such a piece, and then takes it apart again. */
	if (piece->type == SPM_UNUSED)
		return unsupported(rd, "the unused piece %u", id);
	/* A piece with a real space never occurs, since every space has become U+2581. */
	if (!len)
		return tok_model_add_token(model, id, text.str, text.len, TOK_TOKEN_LITERAL,
					   rd->err);
	if (piece->type == SPM_USER_DEFINED)
		return tok_model_add_added(model, id, text.str, text.len, TOK_ADDED_NORMALIZED,
					   rd->err);
	return tok_model_add_token(model, id, rd->buf, len, TOK_TOKEN_WORD, rd->err);
}

static int read_scores(struct reader *rd)
{
	float *score = calloc(rd->spm->nr + 1, sizeof(*score));
	int ret;

	if (!score)
		return -ENOMEM;
	for (uint32_t id = 0; id < rd->spm->nr; id++)
		score[id] = rd->spm->piece[id].score;
	ret = tok_derive_merges(rd->model, score, rd->err);
	free(score);
	return ret;
}

static int compare_strings(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Stores the normalizer with its @nr user-defined symbols, which take @size bytes. */
static int store_normalizer(struct reader *rd, const char **symbol, size_t nr, size_t size)
{
	struct charsmap_header head = { htole32(rd->spm->remove_extra_whitespaces), htole32(size) };
	struct spm_text rules = rd->spm->charsmap;
	char *stored = malloc(sizeof(head) + size + rules.len), *p;
	int ret;

	if (!stored)
		return -ENOMEM;
	qsort(symbol, nr, sizeof(*symbol), compare_strings);
	p = mempcpy(stored, &head, sizeof(head));
	for (size_t i = 0; i < nr; i++)
		p = stpcpy(p, symbol[i]) + 1;
	if (rules.len)
		p = mempcpy(p, rules.str, rules.len);
	ret = tok_charsmap_new(stored, p - stored, &rd->model->charsmap, rd->err);
	free(stored);
	return ret;
}

static int read_normalizer(struct reader *rd)
{
	const struct spm *spm = rd->spm;
	size_t nr = 0, size = 0;
	const char **symbol;
	int ret = 0;

	if (!spm->charsmap.len && !spm->remove_extra_whitespaces)
		return 0;
	symbol = calloc(spm->nr + 1, sizeof(*symbol));
	if (!symbol)
		return -ENOMEM;
	for (const struct spm_piece *p = spm->piece; p < spm->piece + spm->nr; p++) {
		if (p->type != SPM_USER_DEFINED)
			continue;
		if (strlen(p->text.str) != p->text.len)
			ret = unsupported(rd, "a NUL in a user-defined symbol");
		symbol[nr++] = p->text.str;
		size += p->text.len + 1;
	}
	if (!ret)
		ret = store_normalizer(rd, symbol, nr, size);
	free(symbol);
	return ret;
}

static int read_model(struct reader *rd)
{
	const struct spm *spm = rd->spm;
	unsigned int nr_bytes = 0;
	int ret = read_settings(rd);

	for (uint32_t id = 0; id < spm->nr && !ret; id++) {
		nr_bytes += spm->piece[id].type == SPM_BYTE;
		ret = read_piece(rd, id);
	}
	if (ret)
		return ret;
	if (rd->model->unk == TOK_NO_ID)
		return invalid(rd, "the model has no unknown piece");
	if (spm->byte_fallback && nr_bytes != UINT8_MAX + 1)
		return invalid(rd, "the model falls back on bytes, but has %u of them", nr_bytes);
	/* This comes last, because a user-defined symbol must not get the prefix space itself. */
	if (spm->add_dummy_prefix)
		rd->model->prefix = TOK_PREFIX_ALWAYS;
	return read_normalizer(rd) ?: read_scores(rd);
}

int tok_read_spm(struct tok_model *model, const struct spm *spm, struct tok_error *err)
{
	struct reader *rd = calloc(1, sizeof(*rd));
	int ret;

	if (!rd)
		return -ENOMEM;
	rd->model = model;
	rd->spm = spm;
	rd->err = err;
	ret = read_model(rd);
	free(rd);
	return ret;
}
