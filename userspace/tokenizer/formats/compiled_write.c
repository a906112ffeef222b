// SPDX-License-Identifier: MIT
/* A vocabulary as a compiled file.  Every byte of it is either set here or zero. */
#include "compiled.h"

static void put_affix(struct compiled_affix *out, const struct tok_affix *affix)
{
	out->nr = htole32(affix->nr);
	for (unsigned int i = 0; i < affix->nr; i++)
		out->id[i] = htole32(affix->id[i]);
}

static void put_settings(struct compiled_settings *out, char *patterns,
			 const struct tok_model *model)
{
	out->flags = htole32((model->chars ? COMPILED_CHARS : 0) | (model->nfc ? COMPILED_NFC : 0) |
			     (model->marks_early ? COMPILED_MARKS_EARLY : 0) |
			     (model->ignore_merges ? COMPILED_IGNORE_MERGES : 0) |
			     (model->fuse_unk ? COMPILED_FUSE_UNK : 0));
	out->prefix = htole32(model->prefix);
	out->unk = htole32(model->unk);
	out->bos = htole32(model->bos);
	out->eos = htole32(model->eos);
	put_affix(&out->after_bos, &model->after_bos);
	put_affix(&out->after_eos, &model->after_eos);
	out->nr_steps = htole32(model->nr_steps);
	out->nr_spelled = htole32(model->nr_spelled);
	for (unsigned int i = 0; i < model->nr_steps; i++) {
		out->step[i].behavior = model->step[i].behavior;
		out->step[i].invert = model->step[i].invert;
		patterns = stpcpy(patterns, model->step[i].regex) + 1;
	}
}

static void put_lists(const struct compiled_span *part, const struct tok_model *model)
{
	struct compiled_token *token = part[PART_TOKENS].data;
	struct compiled_merge *merge = part[PART_MERGES].data;
	struct compiled_added *added = part[PART_ADDED].data;

	for (const struct tok_token *t = model->token; t < model->token + model->nr_ids; t++)
		*token++ = (struct compiled_token){ htole32(t->offset), htole16(t->len), t->kind,
						    t->before_prefix };
	for (const struct tok_merge *m = model->merge; m < model->merge + model->nr_merges; m++)
		*merge++ = (struct compiled_merge){ htole32(m->left), htole32(m->right),
						    htole32(m->id) };
	for (const struct tok_added *a = model->added; a < model->added + model->nr_added; a++)
		*added++ = (struct compiled_added){ htole32(a->offset), htole32(a->len),
						    htole32(a->id), htole32(a->flags) };
}

static uint32_t format_for(const struct tok_model *model)
{
	return model->real_spaces || model->forms || model->suffix_len || model->charsmap ? 2 : 1;
}

/* Allocates the file, and gives each part of a known size its place in it. */
static int lay_out(struct compiled_span *file, struct compiled_span *part, uint32_t format)
{
	struct compiled_header head = {
		.format = htole32(format),
		.tables = htole16(COMPILED_TABLES),
		.abi = htole16(COMPILED_ABI),
	};

	file->size = sizeof(head);
	for (int i = 0; i < NR_PARTS; i++) {
		head.part[i].offset = htole64(compiled_align(file->size));
		head.part[i].size = htole64(part[i].size);
		file->size = compiled_align(file->size) + part[i].size;
	}
	head.size = htole64(file->size);
	memcpy(head.magic, COMPILED_MAGIC, sizeof(head.magic));

	file->data = calloc(1, file->size);
	if (!file->data)
		return -ENOMEM;
	memcpy(file->data, &head, sizeof(head));
	for (int i = 0; i < NR_PARTS; i++)
		part[i].data = (uint8_t *)file->data + le64toh(head.part[i].offset);
	return 0;
}

int tok_write_compiled(const struct tok_vocab *vocab, struct compiled_span *file)
{
	const struct tok_model *model = &vocab->model;
	struct compiled_span part[NR_PARTS] = {
		[PART_ORIGINS].size = model->origins->size,
		[PART_SETTINGS].size = sizeof(struct compiled_settings),
		[PART_POOL].size = model->pool_len,
		[PART_TOKENS].size = sizeof(struct compiled_token) * model->nr_ids,
		[PART_MERGES].size = sizeof(struct compiled_merge) * model->nr_merges,
		[PART_ADDED].size = sizeof(struct compiled_added) * model->nr_added,
		[PART_TABLES].size = tok_tables_store(vocab, NULL),
		[PART_EXTRAS].size = tok_extras_store(model, NULL),
		[PART_CHARSMAP].size = model->charsmap ? model->charsmap->size : 0,
	};

	for (unsigned int i = 0; i < model->nr_steps; i++)
		part[PART_PATTERNS].size += strlen(model->step[i].regex) + 1;
	if (lay_out(file, part, format_for(model)))
		return -ENOMEM;

	if (model->origins->size)
		memcpy(part[PART_ORIGINS].data, model->origins->buf.data, model->origins->size);
	put_settings(part[PART_SETTINGS].data, part[PART_PATTERNS].data, model);
	memcpy(part[PART_POOL].data, model->pool, model->pool_len);
	tok_extras_store(model, part[PART_EXTRAS].data);
	if (model->charsmap)
		memcpy(part[PART_CHARSMAP].data, model->charsmap->stored, model->charsmap->size);
	put_lists(part, model);
	tok_tables_store(vocab, part[PART_TABLES].data);
	((struct compiled_header *)file->data)->checksum = htole64(tok_compiled_checksum(*file));
	return 0;
}
