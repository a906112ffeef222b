// SPDX-License-Identifier: MIT
/*
 * Tells a data set's records from its README and the other files that describe it.
 * In a plain folder of documents every file counts.  Documentation/inputs.rst has the rules.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "folder.h"
#include "names.h"
#include "sniff.h"
#include "tokenizer/datasets.h"

/* More prose than this is a corpus of its own. */
#define MAX_PROSE_FILES	32
#define MAX_PROSE_BYTES	MiB
/* More .json files than this are documents, and are not opened to find out. */
#define MAX_JSON_FILES	100

#define NOTE_STEMS \
	"readme readme[-_.]* licen[cs]e licen[cs]e[-_.]* licen[cs]es copying copyright notice " \
	"changelog changes citation authors contributors contributing code_of_conduct terms " \
	"terms[-_]of[-_]* datasheet datacard data[-_]card dataset[-_]card notes requirements " \
	"version manifest makefile dockerfile"
/* What programs write to keep track of the records grows with them. */
#define TRACKING_STEMS	"*checksums md5sums sha*sums _success _*metadata _started_* _committed_*"
#define TRACKING_ENDINGS	"md5 sha1 sha256 sha512 crc lock"
#define METADATA_STEMS \
	"dataset_info dataset_infos dataset_dict metadata manifest stats statistics *checksums " \
	"croissant"
#define MEDIA_ENDINGS \
	"png jpg jpeg gif webp svg ico bmp tif tiff pdf mp3 mp4 wav flac pyc db docx pptx"
#define SCRIPT_ENDINGS	"py ipynb sh r pl js yaml yml toml cfg ini bib log sql"
#define MARKUP_ENDINGS	"md markdown rst html htm tex"
#define RECORD_ENDINGS	"ldjson jsonlines warc wet avro orc tfrecord* tar tgz zip xz bz2 lz4 7z"

enum role {
	ROLE_COLUMNS,	/* Parquet or Arrow */
	ROLE_RECORDS,	/* other records, whether or not they can be read */
	ROLE_METADATA,	/* records about the data set */
	ROLE_NOTE,	/* a name such as README */
	ROLE_MEDIA,
	/* The rest may be documents. */
	ROLE_SCRIPT,
	ROLE_MARKUP,
	ROLE_TEXT,
	NR_ROLES,
};

/* The files of one folder, with a role for each and the totals for each role. */
struct survey {
	struct run *run;
	struct input *files;
	size_t nr;
	uint8_t *roles;
	size_t count[NR_ROLES];
	uint64_t bytes[NR_ROLES];
};

static enum role role_by_name(const struct input *file)
{
	enum bpe_corpus_input kind = kind_by_name(file->path);

	if (file->rank)
		return ROLE_COLUMNS;
	/* Hugging Face's datasets keeps the results of map() and shuffle() in these. */
	if (kind == BPE_INPUT_ARROW && name_has_stem(file->path, "cache-* indices"))
		return ROLE_METADATA;
	if (kind && kind != BPE_INPUT_TEXT && name_has_stem(file->path, METADATA_STEMS))
		return ROLE_METADATA;
	if (kind == BPE_INPUT_PARQUET || kind == BPE_INPUT_ARROW)
		return ROLE_COLUMNS;
	if ((kind && kind != BPE_INPUT_TEXT) || name_has_ending(file->path, RECORD_ENDINGS))
		return ROLE_RECORDS;
	if ((file->size <= MAX_PROSE_BYTES && name_has_stem(file->path, NOTE_STEMS)) ||
	    name_has_stem(file->path, TRACKING_STEMS) ||
	    name_has_ending(file->path, TRACKING_ENDINGS))
		return ROLE_NOTE;
	if (name_has_ending(file->path, MEDIA_ENDINGS))
		return ROLE_MEDIA;
	if (name_has_ending(file->path, SCRIPT_ENDINGS))
		return ROLE_SCRIPT;
	return name_has_ending(file->path, MARKUP_ENDINGS) ? ROLE_MARKUP : ROLE_TEXT;
}

static void set_role(struct survey *s, size_t i, enum role role)
{
	s->count[s->roles[i]]--;
	s->bytes[s->roles[i]] -= s->files[i].size;
	s->roles[i] = role;
	s->count[role]++;
	s->bytes[role] += s->files[i].size;
}

static bool is_small_json(const struct survey *s, size_t i)
{
	return s->roles[i] == ROLE_RECORDS && s->files[i].size <= MiB &&
	       !strcasecmp(strrchr(s->files[i].path, '.'), ".json");
}

/* A .json file that is one value without the field is metadata, unless others are documents. */
static void find_json_metadata(struct survey *s)
{
	size_t found[MAX_JSON_FILES], nr = 0, nr_metadata = 0;

	for (size_t i = 0; i < s->nr; i++) {
		if (!is_small_json(s, i))
			continue;
		if (nr == MAX_JSON_FILES)
			return;
		found[nr++] = i;
	}
	for (size_t i = 0, len; i < nr; i++) {
		char *text = read_small_file("", s->files[found[i]].path, &len);
		enum tok_json_file kind = text ? tok_json_file_kind(text, len, s->run->field) :
						 TOK_JSON_LINES;

		free(text);
		if (kind == TOK_JSON_DOCUMENTS && !s->count[ROLE_COLUMNS])
			return;
		if (kind == TOK_JSON_METADATA)
			found[nr_metadata++] = found[i];
	}
	while (nr_metadata)
		set_role(s, found[--nr_metadata], ROLE_METADATA);
}

/* A file that cannot be opened stays an input, so that its error is reported in its turn. */
static void look_inside(struct survey *s, size_t i)
{
	struct reader reader;

	if (!s->files[i].size)
		return;
	if (reader_open(s->run, &s->files[i], &reader)) {
		set_role(s, i, ROLE_RECORDS);
		return;
	}
	if (!sniff_is_prose(s->run, &reader))
		set_role(s, i, ROLE_RECORDS);
	reader_close(&reader);
}

/* Records may have any name.  Of many files only the largest is opened. */
static void find_unnamed_records(struct survey *s)
{
	bool few = s->count[ROLE_TEXT] <= MAX_PROSE_FILES;
	size_t largest = s->nr;

	for (size_t i = 0; i < s->nr; i++) {
		if (s->roles[i] != ROLE_TEXT)
			continue;
		if (few)
			look_inside(s, i);
		else if (largest == s->nr || s->files[i].size > s->files[largest].size ||
			 (s->files[i].size == s->files[largest].size &&
			  strcmp(s->files[i].path, s->files[largest].path) < 0))
			largest = i;
	}
	if (largest < s->nr)
		look_inside(s, largest);
}

/* A data set's card is a README that starts with YAML, in which the Hub knows these keys. */
static bool is_card(const char *readme)
{
	static const char *const keys[] = {
		"\nconfigs:", "\ndataset_info:", "\ntask_categories:", "\nsize_categories:",
		"\npretty_name:", "\nlicense:",
	};
	const char *start = readme + strspn(readme, "\xef\xbb\xbf"), *end;

	end = strncmp(start, "---", 3) ? NULL : strstr(start, "\n---");
	for (size_t i = 0; end && i < ARRAY_SIZE(keys); i++)
		if (memmem(start, end - start, keys[i], strlen(keys[i])))
			return true;
	return false;
}

static bool is_from_hub(const char *folder, const char *readme)
{
	char *attributes = read_small_file(folder, ".gitattributes", NULL);
	char *cache = read_small_file(folder, ".cache/huggingface/.gitignore", NULL);
	bool hub = cache || (attributes && strstr(attributes, "*.parquet filter=lfs")) ||
		   (readme && is_card(readme));

	free(attributes);
	free(cache);
	return hub;
}

static bool are_few(const struct survey *s, enum role role)
{
	return s->count[role] <= MAX_PROSE_FILES && s->bytes[role] <= MAX_PROSE_BYTES;
}

static void choose_notes(struct survey *s, const char *folder, bool is_note[NR_ROLES])
{
	const struct bpe_corpus_options *opts = &s->run->options;
	char *readme = read_small_file(folder, "README.md", NULL);
	bool hub = is_from_hub(folder, readme), has_readme = readme;
	bool as_text = opts->input == BPE_INPUT_TEXT, columns, records, data_set;

	free(readme);
	if (as_text && !hub)
		return;
	find_json_metadata(s);
	if (s->count[ROLE_TEXT] < s->nr)
		find_unnamed_records(s);
	columns = !as_text && s->count[ROLE_COLUMNS];
	records = columns || (!as_text && s->count[ROLE_RECORDS]);
	data_set = records || hub || opts->input || opts->field;

	is_note[ROLE_NOTE] = data_set;
	is_note[ROLE_MEDIA] = data_set;
	is_note[ROLE_METADATA] = records || (hub && s->count[ROLE_TEXT] + s->count[ROLE_MARKUP]);
	is_note[ROLE_SCRIPT] = (records && hub) || ((records || hub) && are_few(s, ROLE_SCRIPT));
	is_note[ROLE_MARKUP] = (columns || (records && hub)) && are_few(s, ROLE_MARKUP);
	is_note[ROLE_TEXT] = ((columns && has_readme) || (records && hub)) && are_few(s, ROLE_TEXT);
}

int notes_remove(struct run *run, const char *folder, size_t first)
{
	struct survey s = {
		.run = run,
		.files = run->inputs + first,
		.nr = run->nr_inputs - first,
	};
	bool is_note[NR_ROLES] = { false };

	s.roles = malloc(s.nr);
	if (!s.roles)
		return fail_no_memory();
	for (size_t i = 0; i < s.nr; i++) {
		s.roles[i] = role_by_name(&s.files[i]);
		s.count[s.roles[i]]++;
		s.bytes[s.roles[i]] += s.files[i].size;
	}
	choose_notes(&s, folder, is_note);

	run->nr_inputs = first;
	for (size_t i = 0; i < s.nr; i++) {
		if (is_note[s.roles[i]]) {
			free(s.files[i].path);
			run->status.notes++;
		} else {
			run->inputs[run->nr_inputs++] = s.files[i];
		}
	}
	free(s.roles);
	return 0;
}
