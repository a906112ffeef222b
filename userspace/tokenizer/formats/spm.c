// SPDX-License-Identifier: MIT
/* Parses the protobuf of a SentencePiece model.  Each length is checked here. */
#include "spm.h"

enum wire_type { VARINT, FIXED64, BYTES, FIXED32 = 5 };

/* A field's key is its number and its wire type. */
#define KEY(number, type)	((number) << 3 | (type))
#define MODEL_PIECE		KEY(1, BYTES)
#define MODEL_TRAINER		KEY(2, BYTES)
#define MODEL_NORMALIZER	KEY(3, BYTES)
#define PIECE_TEXT		KEY(1, BYTES)
#define PIECE_SCORE		KEY(2, FIXED32)
#define PIECE_TYPE		KEY(3, VARINT)
#define TRAINER_TYPE		KEY(3, VARINT)
#define TRAINER_SUFFIX		KEY(24, VARINT)
#define TRAINER_FALLBACK	KEY(35, VARINT)
#define TRAINER_UNK_ID		KEY(40, VARINT)
#define TRAINER_BOS_ID		KEY(41, VARINT)
#define TRAINER_EOS_ID		KEY(42, VARINT)
#define TRAINER_UNK		KEY(45, BYTES)
#define TRAINER_BOS		KEY(46, BYTES)
#define TRAINER_EOS		KEY(47, BYTES)
#define NORMALIZER_MAP		KEY(2, BYTES)
#define NORMALIZER_PREFIX	KEY(3, VARINT)
#define NORMALIZER_SQUEEZE	KEY(4, VARINT)
#define NORMALIZER_ESCAPE	KEY(5, VARINT)

#define TYPE_UNIGRAM		1
#define TYPE_BPE		2
/* Merges are found by trying each split of a piece, which takes quadratic time. */
#define MAX_PIECE		1024

struct field {
	uint64_t key;
	uint64_t number;
	struct spm_text bytes;
};

struct parser {
	struct spm *spm;
	struct tok_error *err;
	size_t pool_len;
	bool damaged;
};

static struct spm_text take_bytes(struct parser *ps, struct spm_text *rest, uint64_t len)
{
	struct spm_text taken = { rest->str, len > rest->len ? 0 : len };

	ps->damaged |= len > rest->len;
	rest->str += taken.len;
	rest->len -= taken.len;
	return taken;
}

static uint64_t take_varint(struct parser *ps, struct spm_text *rest)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 64 && rest->len; shift += 7) {
		uint8_t byte = *take_bytes(ps, rest, 1).str;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	ps->damaged = true;
	return 0;
}

/* Returns false at the end of the message, or once the file is known to be damaged. */
static bool next_field(struct parser *ps, struct spm_text *rest, struct field *field)
{
	if (!rest->len || ps->damaged)
		return false;
	*field = (struct field){ .key = take_varint(ps, rest) };
	switch (field->key & 7) {
	case VARINT:
		field->number = take_varint(ps, rest);
		break;
	case BYTES:
		field->bytes = take_bytes(ps, rest, take_varint(ps, rest));
		break;
	case FIXED32:
	case FIXED64:
		field->bytes = take_bytes(ps, rest, (field->key & 7) == FIXED32 ? 4 : 8);
		break;
	default:
		ps->damaged = true;
	}
	ps->damaged |= field->key < KEY(1, VARINT);
	return !ps->damaged;
}

/* A field takes more bytes in the file than its text and a NUL, so the pool cannot overflow. */
static struct spm_text keep_text(struct parser *ps, struct spm_text text)
{
	char *copy = ps->spm->pool + ps->pool_len;

	ps->damaged |= !is_utf8(text.str, text.len);
	ps->pool_len += text.len + 1;
	return (struct spm_text){ memcpy(copy, text.str, text.len), text.len };
}

static int parse_piece(struct parser *ps, struct spm_text rest)
{
	uint32_t id = ps->spm->nr++, bits;
	struct spm_piece *piece = &ps->spm->piece[id];
	uint64_t type = SPM_NORMAL;
	struct field field;

	while (next_field(ps, &rest, &field)) {
		if (field.key == PIECE_TEXT) {
			piece->text = keep_text(ps, field.bytes);
		} else if (field.key == PIECE_TYPE) {
			type = field.number;
		} else if (field.key == PIECE_SCORE) {
			bits = load_le32((const uint8_t *)field.bytes.str);
			memcpy(&piece->score, &bits, sizeof(bits));
		}
	}
	ps->damaged |= !piece->text.len || type < SPM_NORMAL || type > SPM_BYTE ||
		       !isfinite(piece->score);
	piece->type = (enum spm_type)type;
	if (piece->text.len > MAX_PIECE)
		return tok_fail(ps->err, -EOPNOTSUPP, "token %u is over %u bytes long", id,
				MAX_PIECE);
	return 0;
}

static int parse_trainer(struct parser *ps, struct spm_text rest)
{
	static const char *const types[] = { "unknown", "Unigram", "BPE", "word", "char" };
	static const uint64_t id_key[] = { TRAINER_BOS_ID, TRAINER_EOS_ID, TRAINER_UNK_ID };
	static const uint64_t name_key[] = { TRAINER_BOS, TRAINER_EOS, TRAINER_UNK };
	struct spm_text name[] = { { "<s>", 3 }, { "</s>", 4 }, { "<unk>", 5 } };
	bool unused[ARRAY_SIZE(name)] = { false };
	uint64_t type = TYPE_UNIGRAM;
	struct spm *spm = ps->spm;
	struct field field;

	while (next_field(ps, &rest, &field)) {
		if (field.key == TRAINER_TYPE)
			type = field.number;
		else if (field.key == TRAINER_SUFFIX)
			spm->treat_whitespace_as_suffix = field.number;
		else if (field.key == TRAINER_FALLBACK)
			spm->byte_fallback = field.number;
		for (size_t i = 0; i < ARRAY_SIZE(name); i++) {
			if (field.key == id_key[i])
				unused[i] = (int32_t)field.number < 0;
			else if (field.key == name_key[i] && field.bytes.len)
				name[i] = keep_text(ps, field.bytes);
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(name); i++)
		spm->named[i] = unused[i] ? (struct spm_text){ "", 0 } : name[i];
	spm->unk_piece = name[ARRAY_SIZE(name) - 1];
	if (type == TYPE_BPE || ps->damaged)
		return 0;
	return tok_fail(ps->err, -EOPNOTSUPP, "the SentencePiece model type \"%s\" is not supported",
			types[type < ARRAY_SIZE(types) ? type : 0]);
}

static void parse_normalizer(struct parser *ps, struct spm_text rest)
{
	struct spm *spm = ps->spm;
	struct field field;

	spm->add_dummy_prefix = true;
	spm->remove_extra_whitespaces = true;
	spm->escape_whitespaces = true;
	while (next_field(ps, &rest, &field)) {
		if (field.key == NORMALIZER_MAP)
			spm->charsmap = field.bytes;
		else if (field.key == NORMALIZER_PREFIX)
			spm->add_dummy_prefix = field.number;
		else if (field.key == NORMALIZER_SQUEEZE)
			spm->remove_extra_whitespaces = field.number;
		else if (field.key == NORMALIZER_ESCAPE)
			spm->escape_whitespaces = field.number;
	}
}

/* The trainer writes both groups of settings after the pieces, so a whole file has them. */
static int parse_model(struct parser *ps, struct spm_text file)
{
	struct spm_text rest = file, trainer = { 0 }, normalizer = { 0 };
	struct field field;
	size_t nr = 0;
	int ret;

	while (next_field(ps, &rest, &field)) {
		struct spm_text *once = field.key == MODEL_TRAINER ? &trainer : &normalizer;

		nr += field.key == MODEL_PIECE;
		if (field.key != MODEL_TRAINER && field.key != MODEL_NORMALIZER)
			continue;
		ps->damaged |= once->str != NULL;
		*once = field.bytes;
	}
	ps->damaged |= !trainer.str || !normalizer.str || nr > MAX_IDS;
	if (ps->damaged)
		return 0;
	ps->spm->piece = calloc(nr + 1, sizeof(*ps->spm->piece));
	ps->spm->pool = calloc(file.len + 1, 1);
	if (!ps->spm->piece || !ps->spm->pool)
		return -ENOMEM;
	parse_normalizer(ps, normalizer);
	ret = parse_trainer(ps, trainer);
	for (rest = file; !ret && next_field(ps, &rest, &field);)
		if (field.key == MODEL_PIECE)
			ret = parse_piece(ps, field.bytes);
	if (!ret && ps->pool_len > MAX_POOL)
		return tok_fail(ps->err, -EOPNOTSUPP,
				"more than %u bytes of tokens are not supported", MAX_POOL);
	return ret;
}

int tok_spm_parse(struct spm *spm, struct tok_source *src, struct tok_error *err)
{
	struct parser ps = { .spm = spm, .err = err };
	int ret;

	*spm = (struct spm){ 0 };
	ret = tok_source_fill_all(src, err);
	if (!ret)
		ret = parse_model(&ps, (struct spm_text){ src->text, src->len });
	if (!ret && ps.damaged)
		return tok_fail(err, -EINVAL,
				"the SentencePiece model is truncated or damaged; fetch it again");
	return ret;
}

void tok_spm_release(struct spm *spm)
{
	free(spm->piece);
	free(spm->pool);
}
