// SPDX-License-Identifier: MIT
/*
 * The tokens and merges that transformers makes of a SentencePiece model.  Every way to split
 * a piece into two others is a merge.  The generic class orders them by score and takes only
 * normal pieces; the other classes order them by id and take all.
 */
#include "folder.h"
#include "tokenizer/base/unicode.h"

#define ID_SIZE		sizeof("4294967295")

static bool is_generic(const struct folder *f)
{
	return f->class->pipeline == PIPELINE_FILE;
}

static int refuse(struct folder *f, const char *what)
{
	return tok_fail(f->err, -EOPNOTSUPP,
			"transformers converts %s in a way that is not supported; to get the ids of sentencepiece, name tokenizer.model itself",
			what);
}

static int check_generic(struct folder *f)
{
	const struct spm *spm = f->spm;

	if (spm->charsmap.len || spm->remove_extra_whitespaces || !spm->escape_whitespaces)
		return refuse(f, "this model's normalizer");
	for (uint32_t id = 0; id < spm->nr; id++)
		if (spm->piece[id].type == SPM_USER_DEFINED)
			return refuse(f, "this model's user-defined symbols");
	return 0;
}

static struct json string_of(const char *str, size_t len)
{
	return (struct json){ str, len, JSON_STRING, 1 };
}

static int make_vocab(struct folder *f, struct token_list *parts)
{
	uint32_t nr = f->spm->nr;
	struct json *vocab = tok_folder_alloc(f, 1 + 2 * (size_t)nr, sizeof(*vocab));
	char *digits = tok_folder_alloc(f, nr, ID_SIZE);

	if (!vocab || !digits || tok_list_init(f, parts, nr))
		return -ENOMEM;
	*vocab = (struct json){ "", nr, JSON_OBJECT, 1 + 2 * nr };
	for (uint32_t id = 0; id < nr; id++, digits += ID_SIZE) {
		const struct spm_piece *piece = &f->spm->piece[id];

		vocab[1 + 2 * id] = string_of(piece->text.str, piece->text.len);
		vocab[2 + 2 * id] = (struct json){ digits, sprintf(digits, "%u", id), JSON_NUMBER, 1 };
		if (!is_generic(f) || piece->type == SPM_NORMAL)
			tok_list_add(parts, &(struct folder_token){ piece->text.str, piece->text.len,
								    .id = id });
	}
	f->vocab = vocab;
	return 0;
}

static int compare_scores(const void *pa, const void *pb, void *arg)
{
	uint32_t a = *(const uint32_t *)pa, b = *(const uint32_t *)pb;
	const struct spm_piece *piece = arg;

	if (piece[a].score != piece[b].score)
		return piece[a].score > piece[b].score ? -1 : 1;
	return a < b ? -1 : a > b;
}

static void add_merges(struct json *list, const struct token_list *parts, struct spm_text text)
{
	for (size_t at = 1; at < text.len; at++) {
		const struct folder_token *left, *right;

		left = utf8_is_tail(text.str[at]) ? NULL : tok_list_find(parts, text.str, at);
		right = left ? tok_list_find(parts, text.str + at, text.len - at) : NULL;
		if (!right)
			continue;
		list[list->span++] = (struct json){ "", 2, JSON_ARRAY, 3 };
		list[list->span++] = string_of(left->str, left->len);
		list[list->span++] = string_of(right->str, right->len);
		list->len++;
	}
}

static int make_merges(struct folder *f, const struct token_list *parts)
{
	uint32_t *order = tok_folder_alloc(f, parts->nr, sizeof(*order));
	struct json *list;
	size_t bytes = 0;

	if (!order)
		return -ENOMEM;
	for (uint32_t i = 0; i < parts->nr; i++) {
		order[i] = parts->token[i].id;
		bytes += parts->token[i].len;
	}
	list = tok_folder_alloc(f, 1 + 3 * bytes, sizeof(*list));
	if (!list)
		return -ENOMEM;
	if (is_generic(f))
		qsort_r(order, parts->nr, sizeof(*order), compare_scores, f->spm->piece);
	*list = (struct json){ "", 0, JSON_ARRAY, 1 };
	for (uint32_t i = 0; i < parts->nr; i++)
		add_merges(list, parts, f->spm->piece[order[i]].text);
	f->merges = list;
	return 0;
}

int tok_folder_convert_spm(struct folder *f)
{
	struct token_list parts;
	int ret = is_generic(f) ? check_generic(f) : 0;

	return ret ?: make_vocab(f, &parts) ?: make_merges(f, &parts);
}
