// SPDX-License-Identifier: MIT
/* Brings a compiled vocabulary into memory, and checks that it is whole and up to date. */
#include "compiled.h"

static int truncated(struct tok_error *err)
{
	return tok_fail(err, -EINVAL,
			"the compiled vocabulary is truncated; run `bpe compile` again");
}

static int check_format(const struct tok_source *src, struct tok_error *err)
{
	uint32_t format;

	if (src->len < offsetof(struct compiled_header, tables))
		return truncated(err);
	format = load_le32((uint8_t *)src->text + offsetof(struct compiled_header, format));
	if (format > COMPILED_FORMAT)
		return tok_fail(err, -EOPNOTSUPP,
				"the compiled vocabulary has format %u, and this version reads up to %u; update bpe, or run `bpe compile` again",
				format, COMPILED_FORMAT);
	return format ? 0 : compiled_damaged(err, "its header");
}

static int find_parts(struct compiled_span file, struct compiled_span *part, struct tok_error *err)
{
	const struct compiled_header *head = file.data;

	if (file.size < sizeof(*head) || file.size < le64toh(head->size))
		return truncated(err);
	if (file.size != le64toh(head->size) ||
	    tok_compiled_checksum(file) != le64toh(head->checksum))
		return compiled_damaged(err, "wrong checksum");
	for (int i = 0; i < NR_PARTS; i++) {
		uint64_t offset = le64toh(head->part[i].offset), size = le64toh(head->part[i].size);

		if (offset % COMPILED_ALIGN || offset > file.size || size > file.size - offset)
			return compiled_damaged(err, "its header");
		part[i] = (struct compiled_span){ (uint8_t *)file.data + offset, size };
	}
	return 0;
}

static bool has_our_tables(const struct compiled_header *head)
{
	return head->abi && le16toh(head->abi) == COMPILED_ABI &&
	       le16toh(head->tables) == COMPILED_TABLES;
}

/* The vocabulary takes @image, even if this fails. */
static int use_in_place(struct tok_vocab *vocab, struct tok_image *image,
			const struct compiled_span *part, struct tok_error *err)
{
	size_t nr_merges = part[PART_MERGES].size / sizeof(struct compiled_merge);
	int ret;

	vocab->image = *image;
	*image = (struct tok_image){ 0 };
	ret = tok_compiled_model(&vocab->model, part, true, err);
	return ret ? ret : tok_tables_adopt(vocab, part[PART_TABLES], nr_merges, err);
}

int tok_read_compiled(struct tok_vocab *vocab, struct tok_source *src, struct tok_error *err)
{
	struct tok_origins *origins = vocab->model.origins;
	struct compiled_span part[NR_PARTS];
	struct tok_image image;
	int ret = check_format(src, err);

	if (!ret)
		ret = tok_source_image(src, &image, err);
	if (ret)
		return ret;
	ret = find_parts((struct compiled_span){ image.data, image.size }, part, err);
	if (!ret)
		ret = tok_origins_check(part[PART_ORIGINS], &src->st, err);
	if (!ret && origins)
		ret = tok_origins_append(origins, part[PART_ORIGINS].data, part[PART_ORIGINS].size);
	if (!ret && !origins && has_our_tables(image.data))
		ret = use_in_place(vocab, &image, part, err);
	else if (!ret)
		ret = tok_compiled_model(&vocab->model, part, false, err);
	tok_image_release(&image);
	return ret;
}
