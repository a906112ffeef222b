// SPDX-License-Identifier: MIT
/* Compares SIMD with the scalar matchers, those with PCRE2, and cut texts with one pass. */
#include <kselftest_harness.h>

#undef ARRAY_SIZE
#include "tokenizer/split/masks.h"
#include "tokenizer/split/pretok.h"

#define MAX_TEXT	(3 * (size_t)SPLIT_SLICE)
#define LONG_RUN	((size_t)1 << 20)

/* One character of each kind that some pattern tells apart comes first. */
#define NR_KINDS	14
static const char *const atoms[] = {
	" ", "\n", "\t", "s", "S", "\u8a9e", "\u0301", "'", "/", "1", ".", "\x01", "\u044f",
	"\xff", " ", "\r", "\v", "a", "the", "Z", "e", "l", "'s", "'re", "'lL", "'\u017f", "23",
	"\u0663", "\U0001d7d8", "(", "$", "\u00e9", "\u042f", "\u01c5", "\u02b0", "\u3002",
	"\u00a0", "\u3000", "\u0903", "\u200d", "\u30fb", "\u0627", "\ud55c", "\u00b2",
	"\U0001f600", "\U00020000", "\U00010400", "\x80", "\xc2", "\xe2\x82", "\xf0\x9f", "\n//",
};

#define NR_STEPS	5
#define CJK		"[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+"

/* NULL stands for DeepSeek V3's last step, and "" ends a list. */
static const char *const sequences[][NR_STEPS + 1] = {
	{ "\\p{N}{1,3}", "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+", NULL, "" },
	{ "\\p{N}", BYTE_LEVEL_REGEX, "" },
	{ "[\\p{P}\\$\\+<=>\\^~\\|`]+", BYTE_LEVEL_REGEX, "[0-9][0-9][0-9]", "" },
	{ "[\r\n]", "\\s?\\p{L}+", "\\s?\\p{P}+", CJK, "\\p{N}", "" },
	{ "[\r\n]", "\\s?[A-Za-z\u0400-\u0481]+", "\\s?[!-/:-~\u3000-\u3002]+", "\\s+$", CJK, "" },
};

struct subject {
	struct tok_pretok *pretok;
	struct tok_splitter *splitter;
};

/* If not @tuned, each regex is disguised so that PCRE2 has to match it. */
static struct subject subject_new(const char *const *regex, bool tuned)
{
	const struct tok_pattern *deepseek = tok_patterns;
	struct tok_model model = { 0 };
	char copy[NR_STEPS][512];
	struct tok_error err;
	struct subject s;

	while (deepseek->match != tok_match_deepseek)
		deepseek++;
	for (size_t i = 0; !regex[i] || *regex[i]; i++) {
		snprintf(copy[i], sizeof(copy[i]), "%s%s", regex[i] ? regex[i] : deepseek->regex,
			 tuned ? "" : "|[^\\s\\S]");
		model.step[model.nr_steps++].regex = copy[i];
	}
	if (tok_pretok_new(&model, &s.pretok, &err)) {
		fprintf(stderr, "%s\n", err.msg);
		abort();
	}
	s.splitter = tok_splitter_new(s.pretok);
	return s;
}

static void subject_free(struct subject *s)
{
	tok_splitter_free(s->splitter);
	tok_pretok_free(s->pretok);
}

/* Sets @last for the last byte of each piece. */
static bool mark_pieces(struct subject *s, const uint8_t *text, size_t len, uint8_t *last)
{
	struct tok_pieces pieces;
	int ret;

	memset(last, 0, len);
	tok_splitter_start(s->splitter, text, text + len);
	while ((ret = tok_splitter_next(s->splitter, &pieces)) > 0) {
		for (size_t i = 1; i < pieces.nr; i++)
			last[pieces.text - text + pieces.bound[i] - 1] = 1;
		last[pieces.text - text + pieces.len - 1] = 1;
	}
	return !ret;
}

/* Whether @tuned, on the whole and between all its cuts, finds the pieces that @general does. */
static bool agree(struct subject *tuned, struct subject *general, const uint8_t *text, size_t len)
{
	static uint8_t want[MAX_TEXT], got[MAX_TEXT];

	if (!mark_pieces(general, text, len, want) || !mark_pieces(tuned, text, len, got) ||
	    memcmp(want, got, len) != 0)
		return false;
	for (size_t from = 0, at = 1; at <= len; at++) {
		if (at < len && !tok_pretok_cuts(tuned->pretok, text, text + at, text + len))
			continue;
		if (!mark_pieces(tuned, text + from, at - from, got + from))
			return false;
		from = at;
	}
	return !memcmp(want, got, len);
}

static uint32_t below(uint64_t *seed, uint32_t limit)
{
	*seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return (*seed >> 33) % limit;
}

/* Each seed draws on its own few atoms, so that rare sequences and long runs come up. */
static uint8_t *random_text(uint64_t seed, size_t *len)
{
	const char *few[24];
	uint8_t *text;
	uint32_t nr;

	*len = 1 + seed * 37 % (seed % 4 ? 200 : MAX_TEXT);
	text = malloc(*len);
	nr = 2 + below(&seed, ARRAY_SIZE(few) - 1);
	for (size_t i = 0; i < ARRAY_SIZE(few); i++)
		few[i] = atoms[below(&seed, ARRAY_SIZE(atoms))];
	for (size_t at = 0; at < *len;) {
		const char *atom = few[below(&seed, nr)];

		for (uint32_t n = below(&seed, 100) ? 1 : below(&seed, 150); n; n--)
			for (const char *p = atom; *p && at < *len; p++)
				text[at++] = *p;
	}
	return text;
}

/*
 * Builds string @number of all strings of the NR_KINDS characters, shortest first.
 * Returns its length.
 */
static size_t short_text(size_t number, uint8_t *text)
{
	size_t len = 0;

	for (; number; number = (number - 1) / NR_KINDS)
		for (const char *p = atoms[(number - 1) % NR_KINDS]; *p; p++)
			text[len++] = *p;
	return len;
}

/* All strings of up to four characters; each of $BPE_SPLIT_DEPTH adds a character. */
static size_t nr_short_texts(void)
{
	const char *more = getenv("BPE_SPLIT_DEPTH");
	size_t nr = 0;

	for (size_t i = 0; i < 4 + (more ? strtoul(more, NULL, 10) : 0); i++)
		nr = (nr + 1) * NR_KINDS;
	return nr;
}

static bool splits_as_matched(const struct tok_pattern *pattern, enum tok_isa isa,
			      const uint8_t *p, const uint8_t *end)
{
	uint16_t ends[SPLIT_MAX_ENDS];

	while (p < end) {
		size_t nr = tok_split(pattern, isa, p, end - p, ends);
		const uint8_t *slice = p;

		if (!nr)
			p = pattern->match(pattern, p, end);
		for (size_t i = 0; i < nr; i++) {
			p = pattern->match(pattern, p, end);
			if (p != slice + ends[i])
				return false;
		}
	}
	return true;
}

/* What the processor offers, found without asking the tokenizer. */
static enum tok_isa offered_isa(void)
{
#if defined(__x86_64__)
	if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2"))
		return TOK_ISA_PLAIN;
	return __builtin_cpu_supports("avx512bw") ? TOK_ISA_AVX512 : TOK_ISA_AVX2;
#elif defined(HAVE_NEON)
	return TOK_ISA_NEON;
#else
	return TOK_ISA_PLAIN;
#endif
}

static void check_isa(struct __test_metadata *_metadata, enum tok_isa isa)
{
	size_t nr = nr_short_texts(), len;

	ASSERT_EQ(offered_isa(), tok_best_isa());
	if (isa > offered_isa())
		SKIP(return, "this processor lacks the instructions");
	for (const struct tok_pattern *pattern = tok_patterns; pattern->regex; pattern++) {
		for (uint64_t seed = 0; seed < nr / 40; seed++) {
			uint8_t *text = random_text(seed, &len);

			ASSERT_TRUE(splits_as_matched(pattern, isa, text, text + len))
				TH_LOG("%s, seed %d", pattern->regex, (int)seed);
			free(text);
		}
		for (size_t i = 1; i <= nr && isa != TOK_ISA_PLAIN; i++) {
			/* Some lie across the edge of a block. */
			size_t pad = i % 5 ? 0 : 60 + i / 5 % 4;
			uint8_t text[128];

			memset(text, '0', pad);
			len = pad + short_text(i, text + pad);
			ASSERT_TRUE(splits_as_matched(pattern, isa, text, text + len))
				TH_LOG("%s, text %zu", pattern->regex, i);
		}
	}
}

TEST(slices_plain)
{
	check_isa(_metadata, TOK_ISA_PLAIN);
}

#if defined(__x86_64__)
TEST(slices_avx2)
{
	check_isa(_metadata, TOK_ISA_AVX2);
}

TEST(slices_avx512)
{
	check_isa(_metadata, TOK_ISA_AVX512);
}
#elif defined(HAVE_NEON)
TEST(slices_neon)
{
	check_isa(_metadata, TOK_ISA_NEON);
}
#endif

#if HAVE_MASKS
/* When the SIMD code gives up, which only DeepSeek's may, the scalar matcher is used. */
static void check_lanes(struct __test_metadata *_metadata, const struct tok_pattern *pattern,
			enum tok_isa isa)
{
	uint16_t ends[SPLIT_MAX_ENDS];
	uint8_t text[66];

	for (int byte = 0; byte < 256; byte++) {
		for (size_t lane = 0; lane < 64; lane++) {
			memset(text, 'x', sizeof(text));
			text[lane] = byte;
			ASSERT_TRUE(splits_as_matched(pattern, isa, text, text + sizeof(text)) &&
				    (tok_split_masks(pattern, isa, text, sizeof(text), ends) ||
				     pattern->mark == tok_mark_deepseek))
				TH_LOG("%s, byte %d at %zu", pattern->regex, byte, lane);
		}
	}
}

TEST(every_byte_in_every_lane)
{
	if (offered_isa() == TOK_ISA_PLAIN)
		SKIP(return, "this processor lacks the instructions");
	for (enum tok_isa isa = tok_best_isa(); isa != TOK_ISA_PLAIN; isa--)
		for (const struct tok_pattern *pattern = tok_patterns; pattern->regex; pattern++)
			if (pattern->mark)
				check_lanes(_metadata, pattern, isa);
}
#endif

typedef void check_fn(struct __test_metadata *_metadata, const char *const *regex);

static void check_against_pcre2(struct __test_metadata *_metadata, const char *const *regex)
{
	struct subject tuned = subject_new(regex, true), general = subject_new(regex, false);
	size_t nr = nr_short_texts(), len;

	for (uint64_t seed = 0; seed < nr / 200; seed++) {
		uint8_t *text = random_text(seed, &len);

		ASSERT_TRUE(agree(&tuned, &general, text, len))
			TH_LOG("%s, seed %d", regex[0], (int)seed);
		free(text);
	}
	for (size_t i = 1; i <= nr; i++) {
		uint8_t text[64];

		ASSERT_TRUE(agree(&tuned, &general, text, short_text(i, text)))
			TH_LOG("%s, text %zu", regex[0], i);
	}
	subject_free(&tuned);
	subject_free(&general);
}

static void check_patterns(struct __test_metadata *_metadata, check_fn *check)
{
	for (const struct tok_pattern *pattern = tok_patterns; pattern->regex; pattern++)
		check(_metadata, (const char *[]){ pattern->regex, "" });
}

static void check_sequences(struct __test_metadata *_metadata, check_fn *check)
{
	for (size_t i = 0; i < ARRAY_SIZE(sequences); i++)
		check(_metadata, sequences[i]);
}

TEST(patterns_and_their_cuts_agree_with_pcre2)
{
	check_patterns(_metadata, check_against_pcre2);
}

TEST(sequences_and_their_cuts_agree_with_pcre2)
{
	check_sequences(_metadata, check_against_pcre2);
}

TEST(spellings_mean_their_patterns)
{
	for (const struct tok_spelling *spelling = tok_spellings; spelling->regex; spelling++) {
		EXPECT_STREQ(spelling->pattern->regex, tok_canonical_regex(spelling->regex));
		check_against_pcre2(_metadata, (const char *[]){ spelling->regex, "" });
	}
}

static void check_cuts_exist(struct __test_metadata *_metadata, const char *const *regex)
{
	static const char *const texts[] = {
		"two words", "\u0434\u0432\u0430 \u0441\u043b\u043e\u0432\u0430",
		"\u4eca\u5929\u3002\u660e\u5929", "\u0645\u0646\n\u0641\u064a",
		"\u0939\u0948 \u0915\u093f", "\u0e17\u0e35\u0e48 \u0e44\u0e1b", "\ud55c \uae00",
		"12.5,7", "{\"key\":[]}", "ACGT\nACGT",
	};
	struct subject s = subject_new(regex, true);

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		const uint8_t *text = (const uint8_t *)texts[i], *end = text + strlen(texts[i]);
		size_t nr = 0;

		for (const uint8_t *p = text + 1; p < end; p++)
			nr += tok_pretok_cuts(s.pretok, text, p, end);
		EXPECT_NE(0, nr)
			TH_LOG("%s, in %s", regex[0], texts[i]);
	}
	subject_free(&s);
}

TEST(every_script_has_cuts)
{
	check_patterns(_metadata, check_cuts_exist);
	check_sequences(_metadata, check_cuts_exist);
}

/* Quadratic time would take hours, and so run into the harness's timeout. */
static void check_long_runs(struct __test_metadata *_metadata, const char *const *regex)
{
	static const char *const units[] = { "a", "A", " ", "\n", " \n", "1", ".", "\x01", "\xff" };
	uint8_t *text = malloc(LONG_RUN), *last = malloc(LONG_RUN);
	struct subject s = subject_new(regex, true);

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		size_t unit = strlen(units[i]);

		for (size_t at = 0; at < LONG_RUN; at++)
			text[at] = units[i][at & (unit - 1)];
		text[LONG_RUN - 1] = '\x02';
		EXPECT_TRUE(mark_pieces(&s, text, LONG_RUN, last) && last[LONG_RUN - 1])
			TH_LOG("%s, run %zu", regex[0], i);
	}
	subject_free(&s);
	free(text);
	free(last);
}

TEST(long_runs_end)
{
	check_patterns(_metadata, check_long_runs);
	check_sequences(_metadata, check_long_runs);
}

TEST_HARNESS_MAIN
