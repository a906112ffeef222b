// SPDX-License-Identifier: MIT
/* The options of bpe corpus. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "corpus.h"

/* A shard's name has five digits for each number. */
#define MAX_SHARDS	99999

const char corpus_help[] =
"Usage: bpe corpus --vocab V --format FORMAT [OPTION...] -o PREFIX FILE...\n"
"Turn documents into training files, on the device that stores them if it can.\n"
"A FILE is Parquet, Arrow, CSV, JSON lines or plain text, perhaps as .gz or .zst,\n"
"or a folder of them.  With -, or with no FILE and a pipe, read standard input.\n"
"\n"
"Input:\n"
"      --vocab V          a vocabulary file, a cached org/model, or a model's\n"
"                         folder\n"
"      --field NAME       the column or JSON member that holds the text\n"
"                         (default: text)\n"
"      --separator S      split plain text at S (default: a document a file);\n"
"                         S may hold \\n \\t \\r \\0 \\\\ and \\xHH\n"
"      --input KIND       parquet, arrow, csv, jsonl or text (default: by name,\n"
"                         or by the first bytes)\n"
"      --special          match special tokens, such as <|im_start|>, in the text\n"
"      --strict           for untrusted text: match no control token, not even\n"
"                         one that is not marked special, such as <tool_call>\n"
"      --skip-bad         skip bad lines and files, and count them\n"
"      --max-uncut SIZE   a document is bad if it runs for longer than this with\n"
"                         no place to cut it (default: 64M; K, M or G)\n"
"      --shard K/N        write shard K of N, counted from 0, to PREFIX-K-of-N\n"
"Output:\n"
"  -o, --output PREFIX    the path without its extension\n"
"      --format FORMAT    megatron: PREFIX.bin and PREFIX.idx\n"
"                         llmc: PREFIX_000000.bin and so on, for llm.c\n"
"                         raw: PREFIX.bin, ids alone, for nanoGPT\n"
"                         npy: PREFIX.npy, the same as a NumPy array\n"
"      --no-bos           leave out the BOS, and any EOS, that the model adds\n"
"      --append-eod       megatron: put end-of-text after each document, as raw\n"
"                         and npy always do; llmc puts it, or else the\n"
"                         model's BOS alone, before\n"
"      --eod TOKEN        the end-of-text token or its id (default: the model's)\n"
"      --eos-as-eod       end-of-text is the EOS that the folder or GGUF declares\n"
"      --file-tokens N    llmc: ids in each file (default: 100000000)\n"
"      --min-file-tokens N\n"
"                         llmc: a shorter last file joins the one before it\n"
"      --documents        also write a table of each document's source and place\n"
"      --shuffle SEED     put the documents in the order that this number gives\n"
"      --resume           finish an interrupted run, or start if there is none\n"
"      --overwrite        replace an existing output (also --force)\n"
"Running:\n"
"      --backend WHERE    auto (default), device or host; the bytes are the same\n"
"  -j, --threads N        threads on the host (default: one for each CPU)\n"
"      --json             print the summary as JSON on standard output\n"
"  -q, --quiet            no progress bar and no summary\n"
"  -h, --help             show this help\n"
"\n"
"Examples:\n"
"  bpe corpus --vocab tokenizer.json --format megatron --append-eod \\\n"
"             -o out/web web/*.jsonl\n"
"  bpe corpus --vocab tokenizer.json --format raw --separator '\\n\\n' \\\n"
"             -o train stories.txt\n";

static const struct option options[] = {
	{ "vocab",	 required_argument, NULL, 'V' },
	{ "field",	 required_argument, NULL, 'K' },
	{ "separator",	 required_argument, NULL, 'S' },
	{ "input",	 required_argument, NULL, 'I' },
	{ "special",	 no_argument,	    NULL, 'L' },
	{ "strict",	 no_argument,	    NULL, 'C' },
	{ "skip-bad",	 no_argument,	    NULL, 'X' },
	{ "max-uncut",	 required_argument, NULL, 'U' },
	{ "shard",	 required_argument, NULL, 'P' },
	{ "output",	 required_argument, NULL, 'o' },
	{ "format",	 required_argument, NULL, 'F' },
	{ "no-bos",	 no_argument,	    NULL, 'N' },
	{ "append-eod",	 no_argument,	    NULL, 'A' },
	{ "eod",	 required_argument, NULL, 'E' },
	{ "eos-as-eod",	 no_argument,	    NULL, 'O' },
	{ "file-tokens", required_argument, NULL, 'T' },
	{ "min-file-tokens", required_argument, NULL, 'M' },
	{ "documents",	 no_argument,	    NULL, 'D' },
	{ "shuffle",	 required_argument, NULL, 'H' },
	{ "resume",	 no_argument,	    NULL, 'R' },
	{ "force",	 no_argument,	    NULL, 'W' },
	{ "overwrite",	 no_argument,	    NULL, 'W' },
	{ "backend",	 required_argument, NULL, 'B' },
	{ "threads",	 required_argument, NULL, 'j' },
	{ "json",	 no_argument,	    NULL, 'J' },
	{ "quiet",	 no_argument,	    NULL, 'q' },
	{ "help",	 no_argument,	    NULL, 'h' },
	{}
};

static enum bpe_corpus_format parse_corpus_format(const char *arg)
{
	static const char *const names[] = {
		[BPE_CORPUS_MEGATRON] = "megatron",
		[BPE_CORPUS_LLMC] = "llmc",
		[BPE_CORPUS_RAW] = "raw",
		[BPE_CORPUS_NPY] = "npy",
	};

	for (size_t i = BPE_CORPUS_MEGATRON; i < ARRAY_SIZE(names); i++)
		if (!strcmp(arg, names[i]))
			return i;
	usage_error("--format is megatron, llmc, raw or npy, not '%s'", arg);
}

static enum bpe_corpus_input parse_input(const char *arg)
{
	static const char *const names[] = {
		[BPE_INPUT_JSONL] = "jsonl",
		[BPE_INPUT_TEXT] = "text",
		[BPE_INPUT_PARQUET] = "parquet",
		[BPE_INPUT_ARROW] = "arrow",
		[BPE_INPUT_CSV] = "csv",
	};

	for (size_t i = BPE_INPUT_JSONL; i < ARRAY_SIZE(names); i++)
		if (!strcmp(arg, names[i]))
			return i;
	usage_error("--input is parquet, arrow, csv, jsonl or text, not '%s'", arg);
}

static uint64_t parse_file_tokens(const char *option, const char *arg)
{
	uint64_t nr;
	const char *end = parse_number(arg, INT32_MAX, &nr);

	if (!end || *end || !nr)
		usage_error("%s takes a number from 1 to %d, not '%s'", option, INT32_MAX, arg);
	return nr;
}

static uint64_t parse_seed(const char *arg)
{
	uint64_t seed;
	const char *end = parse_number(arg, UINT64_MAX, &seed);

	if (!end || *end)
		usage_error("--shuffle takes a seed, which is a whole number such as 42, not '%s'",
			    arg);
	return seed;
}

static uint64_t parse_max_uncut(const char *arg)
{
	static const char *const units[][2] = {
		{ "", "" }, { "K", "KiB" }, { "M", "MiB" }, { "G", "GiB" },
	};
	uint64_t nr;
	const char *end = parse_number(arg, UINT64_MAX, &nr);

	for (size_t i = 0; end && i < ARRAY_SIZE(units); i++)
		if ((!strcasecmp(end, units[i][0]) || !strcasecmp(end, units[i][1])) &&
		    nr <= UINT64_MAX >> 10 * i && nr << 10 * i >= 1 << 20)
			return nr << 10 * i;
	usage_error("--max-uncut takes a size of at least 1M, such as 256M or 1G, not '%s'", arg);
}

static void parse_shard(const char *arg, struct bpe_corpus_options *corpus)
{
	uint64_t shard, nr = 0;
	const char *end = parse_number(arg, UINT32_MAX, &shard);

	end = end && *end == '/' ? parse_number(end + 1, MAX_SHARDS, &nr) : NULL;
	if (!end || *end || !nr)
		usage_error("--shard takes K/N, such as 0/8, with N from 1 to %d, not '%s'",
			    MAX_SHARDS, arg);
	if (shard >= nr)
		usage_error("--shard %s: shards count from 0, so the last is %" PRIu64 "/%" PRIu64,
			    arg, nr - 1, nr);
	corpus->shard = shard;
	corpus->nr_shards = nr;
}

/* Stores the first byte of @s, which may be an escape sequence, and returns the rest of @s. */
static const char *unescape(const char *s, char *byte)
{
	static const char letters[] = "ntr0\\", bytes[] = "\n\t\r\0\\";
	const char *letter;

	if (s[0] != '\\') {
		*byte = s[0];
		return s + 1;
	}
	if (s[1] == 'x' && isxdigit((unsigned char)s[2]) && isxdigit((unsigned char)s[3])) {
		*byte = strtol((char[]){ s[2], s[3], '\0' }, NULL, 16);
		return s + 4;
	}
	letter = s[1] ? strchr(letters, s[1]) : NULL;
	if (!letter)
		usage_error("--separator knows \\n \\t \\r \\0 \\\\ and \\xHH, but not '%.4s'", s);
	*byte = bytes[letter - letters];
	return s + 2;
}

static void parse_separator(const char *arg, struct corpus_args *args)
{
	size_t len = 0;

	while (*arg && len < sizeof(args->separator))
		arg = unescape(arg, &args->separator[len++]);
	if (*arg || !len)
		usage_error("--separator takes from 1 to %d bytes", MAX_SEPARATOR);
	args->corpus.separator = args->separator;
	args->corpus.separator_len = len;
}

static void parse_option(int opt, struct corpus_args *args)
{
	struct bpe_corpus_options *corpus = &args->corpus;

	switch (opt) {
	case 'V':
		args->context.vocab = optarg;
		break;
	case 'K':
		corpus->field = optarg;
		break;
	case 'S':
		parse_separator(optarg, args);
		break;
	case 'I':
		corpus->input = parse_input(optarg);
		break;
	case 'L':
		corpus->flags |= BPE_SPECIAL;
		break;
	case 'C':
		corpus->flags |= BPE_STRICT;
		break;
	case 'X':
		corpus->flags |= BPE_CORPUS_SKIP_BAD;
		break;
	case 'U':
		corpus->max_uncut = parse_max_uncut(optarg);
		break;
	case 'P':
		parse_shard(optarg, corpus);
		break;
	case 'o':
		corpus->prefix = optarg;
		break;
	case 'F':
		corpus->format = parse_corpus_format(optarg);
		break;
	case 'N':
		corpus->flags |= BPE_NO_BOS;
		break;
	case 'A':
		corpus->flags |= BPE_CORPUS_APPEND_EOD;
		break;
	case 'E':
		corpus->eod = optarg;
		break;
	case 'O':
		corpus->flags |= BPE_CORPUS_EOS_AS_EOD;
		break;
	case 'T':
		corpus->file_tokens = parse_file_tokens("--file-tokens", optarg);
		break;
	case 'M':
		corpus->min_file_tokens = parse_file_tokens("--min-file-tokens", optarg);
		break;
	case 'D':
		corpus->flags |= BPE_CORPUS_DOCUMENTS;
		break;
	case 'H':
		corpus->flags |= BPE_CORPUS_SHUFFLE;
		corpus->seed = parse_seed(optarg);
		break;
	case 'R':
		corpus->flags |= BPE_CORPUS_RESUME;
		break;
	case 'W':
		corpus->flags |= BPE_CORPUS_OVERWRITE;
		break;
	case 'B':
		corpus->backend = parse_backend(optarg);
		break;
	case 'j':
		corpus->threads = parse_threads(optarg);
		break;
	case 'J':
		args->json = true;
		break;
	case 'q':
		args->quiet = true;
		break;
	}
}

/* A batch job's /dev/null is not input: a forgotten FILE would give an empty corpus. */
static bool stdin_has_input(void)
{
	struct stat st;

	return !fstat(STDIN_FILENO, &st) && !S_ISCHR(st.st_mode);
}

static void check_output(const struct bpe_corpus_options *corpus)
{
	const char *prefix = corpus->prefix;

	if (!corpus->format)
		usage_error("choose a --format: megatron, llmc, raw or npy");
	if (!prefix || !*prefix)
		usage_error("name the output with -o PREFIX");
	if (!strcmp(prefix, "-"))
		usage_error("-o takes a path: a corpus cannot go to standard output");
	if (prefix[strlen(prefix) - 1] == '/')
		usage_error("-o takes the start of a file's name, such as %strain", prefix);
	if (corpus->file_tokens && corpus->format != BPE_CORPUS_LLMC)
		usage_error("--file-tokens is for --format llmc");
	if (corpus->min_file_tokens && corpus->format != BPE_CORPUS_LLMC)
		usage_error("--min-file-tokens is for --format llmc");
}

static void check_eod(const struct bpe_corpus_options *corpus)
{
	bool declared = corpus->flags & BPE_CORPUS_EOS_AS_EOD;

	if (corpus->eod && declared)
		usage_error("--eod and --eos-as-eod do not go together");
	if (corpus->format == BPE_CORPUS_LLMC && (corpus->flags & BPE_CORPUS_APPEND_EOD))
		usage_error("llmc takes no --append-eod: end-of-text goes before each document");
	if ((corpus->eod || declared) && corpus->format == BPE_CORPUS_MEGATRON &&
	    !(corpus->flags & BPE_CORPUS_APPEND_EOD))
		usage_error("with --format megatron, %s needs --append-eod",
			    declared ? "--eos-as-eod" : "--eod");
}

static void check_input(const struct bpe_corpus_options *corpus)
{
	if (!corpus->nr_inputs)
		usage_error("name the files or folders to read, or pipe the documents in");
	if (corpus->field && (corpus->separator || corpus->input == BPE_INPUT_TEXT))
		usage_error("--field is for JSON lines and tables, not for plain text");
	if (corpus->separator && corpus->input && corpus->input != BPE_INPUT_TEXT)
		usage_error("--separator is for plain text, not for JSON lines or tables");
	if ((corpus->flags & BPE_SPECIAL) && (corpus->flags & BPE_STRICT))
		usage_error("--special and --strict do not go together");
}

void corpus_parse_args(int argc, char **argv, struct corpus_args *args)
{
	static const char *const standard_input[] = { "-" };
	struct bpe_corpus_options *corpus = &args->corpus;
	int opt;

	*args = (struct corpus_args){
		.context.size = sizeof(args->context),
		.corpus.size = sizeof(args->corpus),
	};
	while ((opt = next_option(argc, argv, ":ho:j:q", options)) != -1)
		parse_option(opt, args);
	corpus->inputs = (const char *const *)argv + optind;
	corpus->nr_inputs = argc - optind;
	if (!corpus->nr_inputs && stdin_has_input()) {
		corpus->inputs = standard_input;
		corpus->nr_inputs = 1;
	}

	if (!args->context.vocab)
		usage_error("name the model's file or folder with --vocab");
	check_output(corpus);
	check_eod(corpus);
	check_input(corpus);
}
