// SPDX-License-Identifier: MIT
/*
 * A character of combining class 0 that is not NFC_UNSURE never combines with what
 * precedes it, so the text can be divided into runs that start at such characters.  A
 * run is decomposed, sorted and composed only if it has an NFC_UNSURE character or marks
 * that are out of order.
 */
#include "model.h"
#include "normalize.h"
#include "tokenizer/base/bytes.h"
#include "tokenizer/base/normalize_table.h"
#include "tokenizer/base/rune.h"

/* While a run is normalized, each character's combining class is kept above its code. */
#define CLASS_SHIFT	24
#define CODE_MASK	((1U << CLASS_SHIFT) - 1)
#define FEW_MARKS	32

/* NFC changes no character below U+0300.  This is the first byte of U+0300 in UTF-8. */
#define FIRST_LEAD	0xcc

enum {
	SYLLABLE = 0xac00, NR_SYLLABLES = 11172,
	LEAD = 0x1100, NR_LEADS = 19,
	VOWEL = 0x1161, NR_VOWELS = 21,
	TRAIL = 0x11a7, NR_TRAILS = 28,
};

int tok_buffer_reserve(struct tok_buffer *buf, size_t size)
{
	size_t cap = max_size(size, 2 * buf->cap);
	void *data;

	if (size <= buf->cap)
		return 0;
	data = buf->fixed ? NULL : realloc(buf->data, cap);
	if (!data)
		return -ENOMEM;
	buf->data = data;
	buf->cap = cap;
	return 0;
}

void tok_buffer_trim(struct tok_buffer *buf, size_t keep)
{
	if (buf->cap <= keep)
		return;
	free(buf->data);
	*buf = (struct tok_buffer){ 0 };
}

void tok_normalizer_trim(struct tok_normalizer *norm, size_t keep)
{
	tok_buffer_trim(&norm->out, keep);
	tok_buffer_trim(&norm->scratch, keep);
	tok_buffer_trim(&norm->nfc.list, keep);
	tok_buffer_trim(&norm->unmark.list, keep);
}

static inline unsigned int info_of(uint32_t code)
{
	if (code >= NFC_LIMIT)
		return 0;
	return tok_nfc_info[tok_nfc_index[code / NFC_BLOCK] * NFC_BLOCK + code % NFC_BLOCK];
}

bool tok_nfc_boundary(const uint8_t *p, const uint8_t *end)
{
	return !utf8_is_tail(*p) && !info_of(rune_at(p, end).code);
}

/* Marks the lead bytes of kana, of Hangul and of East Asian punctuation that NFC never changes. */
static inline u8x16 plain_by_context(const uint8_t *p)
{
	u8x16 first = bytes_load(p), second = bytes_load(p + 1), third = bytes_load(p + 2);
	u8x16 marks = ((u8x16)(second == 0x80) & bytes_between(third, 0xaa, 0xaf)) |
		      ((u8x16)(second == 0x82) & bytes_between(third, 0x99, 0x9a));

	return ((u8x16)(first == 0xe3) & ~marks) |
	       ((u8x16)(first == 0xea) & bytes_between(second, 0xb0, 0xbf)) |
	       ((u8x16)(first == 0xef) & bytes_between(second, 0xbc, 0xbf));
}

/* Skips scripts that NFC never changes: Latin, Cyrillic, most ideographs, kana and Hangul. */
static const uint8_t *skip_plain(const uint8_t *p, const uint8_t *end)
{
	for (; (size_t)(end - p) >= 4 * sizeof(u8x16) + 2; p += 4 * sizeof(u8x16)) {
		u8x16 all = bytes_load(p) | bytes_load(p + 16) | bytes_load(p + 32) |
			    bytes_load(p + 48);

		if (bytes_first(all & 0x80) == sizeof(u8x16))
			continue;
		for (size_t at = 0; at < 4 * sizeof(u8x16); at += sizeof(u8x16)) {
			u8x16 bytes = bytes_load(p + at);
			size_t plain = bytes_first(~(bytes_between(bytes, 0, FIRST_LEAD - 1) |
						     bytes_between(bytes, 0xd0, 0xd1) |
						     bytes_between(bytes, 0xe4, 0xe9) |
						     bytes_between(bytes, 0xeb, 0xed) |
						     plain_by_context(p + at)));

			if (plain < sizeof(u8x16))
				return p + at + plain;
		}
	}
	return p;
}

/* The first character that fails the quick check, or @end. */
static const uint8_t *find_unsure(const uint8_t *p, const uint8_t *end)
{
	unsigned int last = 0;

	while (p < end) {
		struct rune c;
		unsigned int info;

		if (*p < FIRST_LEAD) {
			p = skip_plain(p + 1, end);
			last = 0;
			continue;
		}
		c = rune_at(p, end);
		info = info_of(c.code);
		if (info && ((info & NFC_UNSURE) || info < last))
			break;
		last = info;
		p += c.len;
		if (!info)
			p = skip_plain(p, end);
	}
	return p;
}

static int compare_code(const void *pa, const void *pb)
{
	const struct nfc_pair *a = pa, *b = pb;

	return (int)a->code - (int)b->code;
}

static int compare_parts(const void *pa, const void *pb)
{
	const struct nfc_pair *a = pa, *b = pb;

	return a->first != b->first ? (int)a->first - (int)b->first :
				      (int)a->second - (int)b->second;
}

/* Hangul syllables stay whole, since they would only be put together again. */
static uint32_t *decompose(uint32_t code, uint32_t *out)
{
	const struct nfc_pair key = { .code = code }, *pair = NULL;

	if (code >= tok_decompositions[0].code)
		pair = bsearch(&key, tok_decompositions, tok_nr_decompositions, sizeof(key),
			       compare_code);
	if (!pair) {
		*out = (info_of(code) & NFC_CLASS) << CLASS_SHIFT | code;
		return out + 1;
	}
	out = decompose(pair->first, out);
	return pair->second ? decompose(pair->second, out) : out;
}

/* Whether @code, though NFC may change it, never combines with what precedes it: like U+212B. */
static bool starts_anew(uint32_t code)
{
	uint32_t parts[NFC_SCRATCH];

	decompose(code, parts);
	return !info_of(parts[0] & CODE_MASK);
}

/*
 * The run around @at, within @text.  It holds no invalid byte.  With @shortest, which is slower
 * and normalizes alike, it ends before the next character that starts anew.
 */
static struct tok_text run_around(struct tok_text text, const uint8_t *at, bool shortest)
{
	struct tok_text run = { at, at };

	while (run.p > text.p) {
		struct rune c = rune_before(text.p, run.p);

		if (c.code >= RUNE_INVALID)
			break;
		run.p -= c.len;
		if (!info_of(c.code))
			break;
	}
	while (run.end < text.end) {
		struct rune c = rune_at(run.end, text.end);

		if (!info_of(c.code) || (shortest && run.end > at && starts_anew(c.code)))
			break;
		run.end += c.len;
	}
	return run;
}

static void sort_few(uint32_t *mark, size_t nr)
{
	for (size_t i = 1; i < nr; i++) {
		uint32_t next = mark[i];
		size_t at = i;

		for (; at && mark[at - 1] >> CLASS_SHIFT > next >> CLASS_SHIFT; at--)
			mark[at] = mark[at - 1];
		mark[at] = next;
	}
}

static void sort_many(uint32_t *mark, size_t nr, uint32_t *spare)
{
	size_t place[NFC_CLASS + 2] = { 0 };

	for (size_t i = 0; i < nr; i++)
		place[(mark[i] >> CLASS_SHIFT) + 1]++;
	for (size_t i = 1; i <= NFC_CLASS; i++)
		place[i] += place[i - 1];
	for (size_t i = 0; i < nr; i++)
		spare[place[mark[i] >> CLASS_SHIFT]++] = mark[i];
	memcpy(mark, spare, nr * sizeof(*mark));
}

/* A stable sort in linear time.  @spare has room for @nr elements. */
static void sort_marks(uint32_t *c, size_t nr, uint32_t *spare)
{
	for (size_t from = 0, to; from < nr; from = to + 1) {
		for (to = from; to < nr && c[to] >> CLASS_SHIFT;)
			to++;
		if (to - from <= FEW_MARKS)
			sort_few(c + from, to - from);
		else
			sort_many(c + from, to - from, spare);
	}
}

/* The character that two compose to, or 0. */
static uint32_t composite(uint32_t first, uint32_t second)
{
	const struct nfc_pair key = { 0, first, second }, *pair;

	if (!(info_of(second) & NFC_UNSURE))
		return 0;
	if (first - LEAD < NR_LEADS && second - VOWEL < NR_VOWELS)
		return SYLLABLE + ((first - LEAD) * NR_VOWELS + second - VOWEL) * NR_TRAILS;
	if (first - SYLLABLE < NR_SYLLABLES && (first - SYLLABLE) % NR_TRAILS == 0 &&
	    second > TRAIL && second < TRAIL + NR_TRAILS)
		return first + second - TRAIL;
	pair = bsearch(&key, tok_compositions, tok_nr_compositions, sizeof(key), compare_parts);
	return pair ? pair->code : 0;
}

static size_t compose(uint32_t *c, size_t nr, int *change)
{
	uint32_t *starter = NULL, *out = c;

	for (size_t i = 0; i < nr; i++) {
		uint32_t class = c[i] >> CLASS_SHIFT, both = 0;

		if (starter && (out - 1 == starter || out[-1] >> CLASS_SHIFT < class))
			both = composite(*starter, c[i] & CODE_MASK);
		if (both) {
			*starter = both;
			if (change)
				change[starter - c] += change[i] - 1;
			continue;
		}
		if (!class)
			starter = out;
		if (change)
			change[out - c] = change[i];
		*out++ = c[i];
	}
	return out - c;
}

/* Returns the length of the result. */
static size_t normalize_run(struct tok_text run, uint32_t *c, uint8_t *out)
{
	uint32_t *end = c;
	size_t nr, len = 0;

	while (run.p < run.end) {
		struct rune next = rune_at(run.p, run.end);

		end = decompose(next.code, end);
		run.p += next.len;
	}
	sort_marks(c, end - c, end);
	nr = compose(c, end - c, NULL);
	for (size_t i = 0; i < nr; i++)
		len += rune_put(c[i] & CODE_MASK, out + len);
	return len;
}

static uint32_t *split_syllable(uint32_t code, uint32_t *out)
{
	code -= SYLLABLE;
	*out++ = LEAD + code / NR_TRAILS / NR_VOWELS;
	*out++ = VOWEL + code / NR_TRAILS % NR_VOWELS;
	if (code % NR_TRAILS)
		*out++ = TRAIL + code % NR_TRAILS;
	return out;
}

size_t tok_canonical_form(uint32_t *in, size_t nr, uint32_t *out, bool composed, int *change)
{
	uint32_t *end = out;

	for (size_t i = 0; i < nr; i++) {
		uint32_t code = in[i] & ~INSERTED, *first = end;

		end = !composed && code - SYLLABLE < NR_SYLLABLES ? split_syllable(code, end) :
								    decompose(code, end);
		*first |= in[i] & INSERTED;
		if (change)
			mark_inserted(first, end);
	}
	nr = end - out;
	sort_marks(out, nr, in);
	if (change)
		take_changes(out, nr, change);
	if (composed)
		nr = compose(out, nr, change);
	for (size_t i = 0; i < nr; i++)
		out[i] &= CODE_MASK;
	return nr;
}

int tok_add_edit(struct tok_edits *edits, struct tok_edit edit)
{
	if (tok_buffer_reserve(&edits->list, (edits->nr + 1) * sizeof(edit)))
		return -ENOMEM;
	((struct tok_edit *)edits->list.data)[edits->nr++] = edit;
	return 0;
}

/* The characters at either end that stayed the same are no part of the edit. */
int tok_track_run(struct tok_normalizer *norm, struct tok_text run, size_t at, size_t len)
{
	const uint8_t *base = norm->out.data;
	struct tok_text out = { base + at, base + at + len };

	while (run.p < run.end && out.p < out.end &&
	       rune_at(run.p, run.end).code == rune_at(out.p, out.end).code) {
		out.p += rune_at(run.p, run.end).len;
		run.p += rune_at(run.p, run.end).len;
	}
	while (run.p < run.end && out.p < out.end &&
	       rune_before(run.p, run.end).code == rune_before(out.p, out.end).code) {
		out.end -= rune_before(run.p, run.end).len;
		run.end -= rune_before(run.p, run.end).len;
	}
	if (run.p == run.end && out.p == out.end)
		return 0;
	return tok_add_edit(&norm->nfc, (struct tok_edit){ run.p - norm->source.p,
							   run.end - norm->source.p,
							   out.p - base, out.end - base });
}

static int track_marks(struct tok_edits *edits, const uint8_t *text, size_t len)
{
	for (const uint8_t *p = text; (p = tok_find_mark(p, text + len)); p += SPACE_MARK_LEN) {
		size_t in = p - text, out = in - edits->nr * (SPACE_MARK_LEN - 1);

		if (tok_add_edit(edits, (struct tok_edit){ in, in + SPACE_MARK_LEN, out, out + 1 }))
			return -ENOMEM;
	}
	return 0;
}

/*
 * Copies @text to offset @len of the output, in NFC from @unsure on.  Returns
 * the new length or -ENOMEM.
 */
static ssize_t copy_text(struct tok_normalizer *norm, size_t len, struct tok_text text,
			 const uint8_t *unsure)
{
	for (;;) {
		struct tok_text run = { text.end, text.end };
		size_t run_len, made;

		if (unsure < text.end)
			run = run_around(text, unsure, norm->tracks);
		run_len = run.end - run.p;
		if (tok_buffer_reserve(&norm->out,
				       len + (text.end - text.p) + (NFC_GROWTH - 1) * run_len) ||
		    tok_buffer_reserve(&norm->scratch, NFC_SCRATCH * run_len))
			return -ENOMEM;
		memcpy((uint8_t *)norm->out.data + len, text.p, run.p - text.p);
		len += run.p - text.p;
		if (!run_len)
			return (ssize_t)len;
		made = normalize_run(run, norm->scratch.data, (uint8_t *)norm->out.data + len);
		if (norm->aligns ? tok_align_run(norm, FORM_NFC, run, len) :
				   norm->tracks && tok_track_run(norm, run, len, made))
			return -ENOMEM;
		len += made;
		text.p = run.end;
		unsure = find_unsure(text.p, text.end);
	}
}

int tok_normalize(struct tok_normalizer *norm, struct tok_text *text, unsigned int how)
{
	const uint8_t *unsure = how & REWRITE_NFC ? find_unsure(text->p, text->end) : text->end;
	bool unmark = (how & REWRITE_UNMARK) && tok_find_mark(text->p, text->end);
	size_t prefix = how & REWRITE_PREFIX ? (how & REWRITE_MARKED ? SPACE_MARK_LEN : 1) : 0;
	uint32_t forms = text->p < text->end ? how >> REWRITE_FORMS_SHIFT : 0;
	uint8_t *out;
	ssize_t len;

	norm->source = *text;
	norm->result = *text;
	norm->nfc.nr = 0;
	norm->unmark.nr = 0;
	if (unsure == text->end && !unmark && !prefix && !forms)
		return 0;
	if (norm->tracks && prefix &&
	    tok_add_edit(&norm->nfc, (struct tok_edit){ .out_end = prefix }))
		return -ENOMEM;
	len = forms ? tok_forms_copy(norm, prefix, *text, forms) :
		      copy_text(norm, prefix, *text, unsure);
	if (len < 0)
		return (int)len;
	out = norm->out.data;
	if (prefix)
		memcpy(out, how & REWRITE_MARKED ? SPACE_MARK : " ", prefix);
	if (norm->tracks && unmark && track_marks(&norm->unmark, out, len))
		return -ENOMEM;
	*text = (struct tok_text){ out, out + (unmark ? tok_unmark(out, len, out) : (size_t)len) };
	norm->result = *text;
	return 0;
}

size_t tok_apply_edits(const struct tok_edits *edits, size_t at, bool round_up)
{
	const struct tok_edit *edit = edits->list.data;
	size_t lo = 0, hi = edits->nr;

	while (lo < hi) {
		size_t mid = lo + (hi - lo) / 2;

		if (edit[mid].in < at)
			lo = mid + 1;
		else
			hi = mid;
	}
	if (!lo)
		return at;
	edit += lo - 1;
	if (at >= edit->in_end)
		return edit->out_end + (at - edit->in_end);
	return round_up ? edit->out_end : edit->out;
}
