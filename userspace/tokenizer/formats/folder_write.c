// SPDX-License-Identifier: MIT
/* Writes what a folder's tokenizer class builds, in the terms of tokenizer.json. */
#include "folder.h"

#define STEP(type, ...)		"{\"type\":\"" type "\"" __VA_ARGS__ "}"
#define SEQUENCE(list, steps)	STEP("Sequence", ",\"" list "\":[" steps "]")
#define REPLACE(from, to) \
	STEP("Replace", ",\"pattern\":{\"String\":\"" from "\"},\"content\":\"" to "\"")
#define SQUEEZE \
	STEP("Replace", ",\"pattern\":{\"Regex\":\"\\\\s+\"},\"content\":\" \"")
#define SPLIT(how)		STEP("Split", ",\"pattern\":{\"Regex\":%s}," how)
#define BYTE_LEVEL		STEP("ByteLevel", ",\"add_prefix_space\":%s,\"use_regex\":%s")
#define METASPACE \
	STEP("Metaspace", ",\"replacement\":\"" SPACE_MARK "\",\"split\":false," \
			  "\"prepend_scheme\":\"%s\"")

#define CLIP_REGEX \
	"\"<\\\\|startoftext\\\\|>|<\\\\|endoftext\\\\|>|'s|'t|'re|'ve|'m|'ll|'d" \
	"|[\\\\p{L}]+|[\\\\p{N}]|[^\\\\s\\\\p{L}\\\\p{N}]+\""

/* Whisper's languages, by code and by name, in the order of their tokens. */
static const char whisper_languages[] =
	"en=english,zh=chinese,de=german,es=spanish,ru=russian,ko=korean,fr=french,ja=japanese,"
	"pt=portuguese,tr=turkish,pl=polish,ca=catalan,nl=dutch,ar=arabic,sv=swedish,it=italian,"
	"id=indonesian,hi=hindi,fi=finnish,vi=vietnamese,he=hebrew,uk=ukrainian,el=greek,"
	"ms=malay,cs=czech,ro=romanian,da=danish,hu=hungarian,ta=tamil,no=norwegian,th=thai,"
	"ur=urdu,hr=croatian,bg=bulgarian,lt=lithuanian,la=latin,mi=maori,ml=malayalam,cy=welsh,"
	"sk=slovak,te=telugu,fa=persian,lv=latvian,bn=bengali,sr=serbian,az=azerbaijani,"
	"sl=slovenian,kn=kannada,et=estonian,mk=macedonian,br=breton,eu=basque,is=icelandic,"
	"hy=armenian,ne=nepali,mn=mongolian,bs=bosnian,kk=kazakh,sq=albanian,sw=swahili,"
	"gl=galician,mr=marathi,pa=punjabi,si=sinhala,km=khmer,sn=shona,yo=yoruba,so=somali,"
	"af=afrikaans,oc=occitan,ka=georgian,be=belarusian,tg=tajik,sd=sindhi,gu=gujarati,"
	"am=amharic,yi=yiddish,lo=lao,uz=uzbek,fo=faroese,ht=haitian creole,ps=pashto,tk=turkmen,"
	"nn=nynorsk,mt=maltese,sa=sanskrit,lb=luxembourgish,my=myanmar,bo=tibetan,tl=tagalog,"
	"mg=malagasy,as=assamese,tt=tatar,haw=hawaiian,ln=lingala,ha=hausa,ba=bashkir,"
	"jw=javanese,su=sundanese,yue=cantonese,";

/* The ids around a text.  Whisper has the most. */
struct affixes {
	uint32_t before[4];
	unsigned int nr_before;
	uint32_t after;
};

static const char *boolean(bool value)
{
	return value ? "true" : "false";
}

static void put_string(FILE *out, const char *str, size_t len)
{
	putc_unlocked('"', out);
	for (const char *end = str + len; str < end; str++) {
		if ((uint8_t)*str < ' ' || *str == '"' || *str == '\\')
			fprintf(out, "\\u%04x", *str);
		else
			putc_unlocked(*str, out);
	}
	putc_unlocked('"', out);
}

static void put_value(FILE *out, const struct json *value)
{
	const struct json *item;
	size_t nr = 0;

	if (value->type == JSON_STRING) {
		put_string(out, value->str, value->len);
	} else if (value->type == JSON_NUMBER) {
		fwrite(value->str, 1, value->len, out);
	} else if (value->type < JSON_NUMBER) {
		fputs(value->type == JSON_NULL ? "null" : boolean(value->type == JSON_TRUE), out);
	} else {
		fputc(value->type == JSON_ARRAY ? '[' : '{', out);
		json_for_each(item, value) {
			if (nr)
				fputc(value->type == JSON_OBJECT && nr % 2 ? ':' : ',', out);
			put_value(out, item);
			nr++;
		}
		fputc(value->type == JSON_ARRAY ? ']' : '}', out);
	}
}

/* Writes the members of @object that are not in @skipped, each followed by a comma. */
static void put_members(FILE *out, const struct json *object, const char *skipped)
{
	const struct json *key;

	json_for_each_key(key, object) {
		if (is_listed(skipped, key->str, key->len))
			continue;
		put_value(out, key);
		fputc(':', out);
		put_value(out, key + 1);
		fputc(',', out);
	}
}

static void put_added(const struct folder *f, FILE *out)
{
	fputs("\"added_tokens\":[", out);
	for (uint32_t i = 0; i < f->added.nr; i++) {
		const struct folder_token *token = &f->added.token[i];

		fprintf(out, "%s{\"id\":%u,\"special\":%s,\"normalized\":%s,%s%s%s\"content\":",
			i ? "," : "", token->id, boolean(token->flags & TOK_ADDED_SPECIAL),
			boolean(token->flags & TOK_ADDED_NORMALIZED),
			token->flags & TOK_ADDED_LSTRIP ? "\"lstrip\":true," : "",
			token->flags & TOK_ADDED_RSTRIP ? "\"rstrip\":true," : "",
			token->flags & TOK_ADDED_SINGLE_WORD ? "\"single_word\":true," : "");
		put_string(out, token->str, token->len);
		fputc('}', out);
	}
	fputs("]", out);
}

/* Opens the model's object, and leaves room for more options. */
static void put_unknown(FILE *out, const char *str, size_t len)
{
	fputs("\"model\":{", out);
	if (!str)
		return;
	fputs("\"unk_token\":", out);
	put_string(out, str, len);
	fputc(',', out);
}

static void put_byte_level(const struct folder *f, FILE *out, bool prefix)
{
	const struct tokenizer_class *class = f->class;

	if (class->flags & CLASS_NFC)
		fputs("\"normalizer\":" STEP("NFC") ",", out);
	fputs("\"pre_tokenizer\":{\"type\":\"Sequence\",\"pretokenizers\":[", out);
	if (class->flags & CLASS_DIGITS)
		fputs(STEP("Digits", ",\"individual_digits\":true") ",", out);
	if (class->regex)
		fprintf(out, SPLIT("\"behavior\":\"Isolated\"") ",", class->regex);
	fprintf(out, BYTE_LEVEL "]},\"decoder\":" STEP("ByteLevel") ",\"model\":{", boolean(prefix),
		boolean(!class->regex));
}

static void put_clip(const struct folder *f, FILE *out)
{
	fputs("\"normalizer\":"
	      SEQUENCE("normalizers", STEP("NFC") "," SQUEEZE "," STEP("Lowercase")), out);
	fprintf(out, ",\"pre_tokenizer\":"
		SEQUENCE("pretokenizers", SPLIT("\"behavior\":\"Removed\",\"invert\":true") ","
			 BYTE_LEVEL) ",\"decoder\":" STEP("ByteLevel") ",",
		CLIP_REGEX, "false", "true");
	put_unknown(out, f->named[UNK_TOKEN].str, f->named[UNK_TOKEN].len);
	fputs("\"end_of_word_suffix\":\"</w>\",", out);
}

static void put_marks_decoder(FILE *out, bool strip)
{
	fprintf(out, "\"decoder\":"
		SEQUENCE("decoders", REPLACE(SPACE_MARK, " ") "," STEP("ByteFallback") ","
			 STEP("Fuse") "%s") ",",
		strip ? "," STEP("Strip", ",\"content\":\" \",\"start\":1,\"stop\":0") : "");
}

static void put_llama(const struct folder *f, FILE *out, bool prefix)
{
	bool infills = f->class->flags & CLASS_INFILLS;
	bool legacy = !infills && is_set(f->side[TOKENIZER_CONFIG], "legacy");
	const char *scheme = legacy ? "always" : "first";

	fprintf(out, "\"pre_tokenizer\":" METASPACE ",", prefix ? scheme : "never");
	put_marks_decoder(out, prefix || infills);
	put_unknown(out, infills ? f->named[UNK_TOKEN].str : NULL, f->named[UNK_TOKEN].len);
	fputs("\"fuse_unk\":true,\"byte_fallback\":true,", out);
}

static void put_gemma(const struct folder *f, FILE *out)
{
	fputs("\"normalizer\":" REPLACE(" ", SPACE_MARK) ",", out);
	put_marks_decoder(out, false);
	put_unknown(out, f->named[UNK_TOKEN].str, f->named[UNK_TOKEN].len);
	fputs("\"fuse_unk\":true,\"byte_fallback\":true,", out);
}

/* The generic class builds its pipeline from the settings of a SentencePiece model. */
static int put_spm(struct folder *f, FILE *out)
{
	const struct json *config = f->side[TOKENIZER_CONFIG];
	bool legacy = !has_member(config, "legacy") || is_set(config, "legacy");
	const struct spm *spm = f->spm;
	bool always = spm->add_dummy_prefix && legacy;

	/* The reference prepends in two steps, between which such a token would be matched. */
	for (uint32_t i = 0; always && i < f->added.nr; i++)
		if (f->added.token[i].flags & TOK_ADDED_NORMALIZED)
			return folder_unsupported(f, TOKENIZER_CONFIG,
						  "the normalized added token %u",
						  f->added.token[i].id);
	fprintf(out, "\"normalizer\":" SEQUENCE("normalizers", "%s" REPLACE(" ", SPACE_MARK)) ",",
		always ? STEP("Prepend", ",\"prepend\":\"" SPACE_MARK "\"") "," : "");
	if (spm->add_dummy_prefix && !legacy)
		fprintf(out, "\"pre_tokenizer\":" METASPACE ",", "first");
	put_marks_decoder(out, spm->add_dummy_prefix);
	put_unknown(out, spm->unk_piece.str, spm->unk_piece.len);
	fprintf(out, "\"fuse_unk\":true,\"byte_fallback\":%s,", boolean(spm->byte_fallback));
	return 0;
}

/* Writes all but the added tokens and the post-processor, and leaves the model's object open. */
static int put_pipeline(struct folder *f, FILE *out)
{
	bool prefix;
	int ret = tok_hf_bool(f->side[TOKENIZER_CONFIG], "add_prefix_space",
			      f->class->flags & CLASS_PREFIX_SPACE, &prefix, f->err);

	if (ret)
		return tok_folder_blame(f, TOKENIZER_CONFIG, ret);
	switch (f->class->pipeline) {
	case PIPELINE_BYTE_LEVEL:
		put_byte_level(f, out, prefix);
		return 0;
	case PIPELINE_CLIP:
		put_clip(f, out);
		return 0;
	case PIPELINE_LLAMA:
		put_llama(f, out, prefix);
		return 0;
	case PIPELINE_GEMMA:
		put_gemma(f, out);
		return 0;
	default:
		if (f->spm)
			return put_spm(f, out);
		put_members(out, f->file, "model added_tokens post_processor ");
		fputs("\"model\":{", out);
		put_members(out, tok_json_get(f->file, "model"), "vocab merges type ");
		return 0;
	}
}

static int need_id(struct folder *f, const char *str, uint32_t *id)
{
	*id = tok_folder_id(f, str);
	if (*id != TOK_NO_ID)
		return 0;
	return folder_invalid(f, TOKENIZER_CONFIG,
			      "the tokenizer class puts %.64s around each text, but the folder lacks it",
			      str ?: "a named token");
}

static int put_before(struct folder *f, struct affixes *a, const char *str)
{
	return need_id(f, str, &a->before[a->nr_before++]);
}

static int language_index(const struct json *language)
{
	const char *p = whisper_languages;

	for (int nr = 0; *p; nr++) {
		size_t len = strcspn(p, "=,");

		if (len == language->len && !strncasecmp(p, language->str, len))
			return nr / 2;
		p += len + 1;
	}
	return -1;
}

static int whisper_affixes(struct folder *f, struct affixes *a)
{
	const struct json *language = folder_setting(f, "language");
	const struct json *task = folder_setting(f, "task");
	int ret = put_before(f, a, "<|startoftranscript|>");

	if (!ret && language->type != JSON_NULL) {
		if (language->type != JSON_STRING || language_index(language) < 0)
			return folder_unsupported(f, TOKENIZER_CONFIG, "the language \"%.*s\"",
						  (int)min_size(language->len, 64), language->str);
		a->before[a->nr_before++] = a->before[0] + 1 + language_index(language);
	}
	if (!ret && task->type != JSON_NULL) {
		if (!json_is(task, "translate") && !json_is(task, "transcribe"))
			return folder_invalid(f, TOKENIZER_CONFIG,
					      "\"task\" is neither translate nor transcribe");
		ret = put_before(f, a, json_is(task, "translate") ? "<|translate|>" :
								    "<|transcribe|>");
	}
	if (!ret && !is_set(f->side[TOKENIZER_CONFIG], "predict_timestamps"))
		ret = put_before(f, a, "<|notimestamps|>");
	return ret ?: need_id(f, f->named[EOS_TOKEN].str, &a->after);
}

/* A folder with a tokenizer.json ignores these settings. */
static bool asks_for(const struct folder *f, const char *key, enum named_token token)
{
	const struct json *config = f->side[TOKENIZER_CONFIG];

	if (!f->named[token].str)
		return false;
	if (f->file->type == JSON_NULL && has_member(config, key))
		return is_set(config, key);
	return token == BOS_TOKEN && (f->class->flags & CLASS_INFILLS);
}

static int find_affixes(struct folder *f, struct affixes *a)
{
	enum class_template template = f->class->template;
	const char *first = f->named[template == TEMPLATE_CLS_SEP ? CLS_TOKEN : BOS_TOKEN].str;
	const char *last = f->named[template == TEMPLATE_CLS_SEP ? SEP_TOKEN : EOS_TOKEN].str;
	bool both = template == TEMPLATE_CLS_SEP || template == TEMPLATE_BOS_EOS;
	int ret = 0;

	if (template == TEMPLATE_WHISPER)
		return whisper_affixes(f, a);
	if (both || asks_for(f, "add_bos_token", BOS_TOKEN))
		ret = put_before(f, a, first);
	if (!ret && (both || asks_for(f, "add_eos_token", EOS_TOKEN)))
		ret = need_id(f, last, &a->after);
	return ret;
}

static int put_post_processor(struct folder *f, FILE *out)
{
	const struct json *own = tok_json_get(f->file, "post_processor");
	struct affixes a = { .after = TOK_NO_ID };
	int ret;

	fputs("\"post_processor\":", out);
	if (f->class->template == TEMPLATE_FILE && own->type != JSON_NULL) {
		put_value(out, own);
		return 0;
	}
	ret = find_affixes(f, &a);
	fputs("{\"type\":\"TemplateProcessing\",\"single\":[{\"SpecialToken\":{\"id\":\"before\"}},"
	      "{\"Sequence\":{\"id\":\"A\"}},{\"SpecialToken\":{\"id\":\"after\"}}],"
	      "\"special_tokens\":{\"before\":{\"ids\":[", out);
	for (unsigned int i = 0; i < a.nr_before; i++)
		fprintf(out, "%s%u", i ? "," : "", a.before[i]);
	fputs("]},\"after\":{\"ids\":[", out);
	if (a.after != TOK_NO_ID)
		fprintf(out, "%u", a.after);
	fputs("]}}}", out);
	return ret;
}

int tok_folder_write(struct folder *f, FILE *out)
{
	int ret;

	fputc('{', out);
	ret = put_pipeline(f, out);
	if (ret)
		return ret;
	fputs("\"type\":\"BPE\"},", out);
	put_added(f, out);
	fputc(',', out);
	ret = put_post_processor(f, out);
	fputc('}', out);
	return ret;
}
