// SPDX-License-Identifier: MIT
/* Tells records that are written as text from prose. */
#include <ctype.h>
#include <string.h>

#include "sniff.h"

#define INSIST		", or take it as prose with --input text"
#define WARC		"the file is a WARC or WET crawl; extract its text as JSON lines" INSIST
#define XML(what)	"the file is " what " in XML; extract its text as JSON lines" INSIST
#define TABLE(name)	"the file looks like " name "; if its first line names the columns, " \
			"read it with --input csv --field COLUMN" INSIST

/* Without a header, it takes this many lines with equally many fields to show a table. */
#define MIN_BARE_ROWS	3
#define MAX_TITLE_ROWS	4

static bool is_one_of(char c, const char *set)
{
	return c && strchr(set, c);
}

static bool is_space(char c)
{
	return is_one_of(c, " \t\r\n");
}

bool head_starts_with(struct head head, const char *marks)
{
	for (; head.text < head.end && *marks; head.text++) {
		if (*head.text == *marks)
			marks++;
		else if (!is_space(*head.text))
			return false;
	}
	return !*marks;
}

/* An array that ends on its line, with an object on the next, is only one bad line. */
bool is_json_array(const struct head *head)
{
	const char *text, *lf, *last;

	if (!head_starts_with(*head, "[{") && !head_starts_with(*head, "[\"") &&
	    !head_starts_with(*head, "[[") && !head_starts_with(*head, "[]"))
		return false;
	text = memchr(head->text, '[', head->end - head->text);
	lf = memchr(text, '\n', head->end - text);
	last = lf ? memrchr(text, ']', lf - text) : NULL;
	return !last || !head_starts_with((struct head){ .text = last, .end = head->end }, "]{");
}

/* The length of the word of JSON at @p, or 0.  The head may end inside it. */
static size_t json_word_len(const char *p, const char *end)
{
	static const char *const words[] = { "true", "false", "null", "NaN", "Infinity" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		size_t len = min_u64(strlen(words[i]), end - p);

		if (!memcmp(p, words[i], len))
			return len;
	}
	return 0;
}

/* Whether all outside strings could be JSON's punctuation, numbers and words. */
static bool has_only_json_tokens(const struct head *head)
{
	bool in_string = false;

	for (const char *p = head->text; p < head->end; p++) {
		if (in_string && *p == '\n')
			return false;
		if (*p == '"')
			in_string = !in_string;
		else if (in_string)
			p += *p == '\\' && p + 1 < head->end;
		else if (json_word_len(p, head->end))
			p += json_word_len(p, head->end) - 1;
		else if (!is_one_of(*p, "{}[]:,+-.0123456789Ee \t\r\n"))
			return false;
	}
	return true;
}

/* Whether most lines that are not blank hold one object each.  The others are bad lines. */
static bool has_object_lines(const struct head *head)
{
	size_t lines = 0, objects = 0;

	for (const char *p = head->text; p < head->end;) {
		const char *lf = memchr(p, '\n', head->end - p);
		struct head line = { .text = p, .end = lf ?: head->end };

		while (line.end > p && is_space(line.end[-1]))
			line.end--;
		lines += line.end > p;
		if (head_starts_with(line, "{\"") || head_starts_with(line, "{'"))
			objects += line.end[-1] == '}' || (!lf && !head->whole);
		p = lf ? lf + 1 : head->end;
	}
	return 2 * objects > lines;
}

bool looks_like_json(const struct head *head)
{
	static const char *const starts[] = { "{\"", "[{", "[\"", "[[\"", "[[{" };

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (head_starts_with(*head, starts[i]) && has_only_json_tokens(head))
			return true;
	return has_object_lines(head);
}

/**
 * struct row - one record of what may be CSV
 * @nr_fields: how many fields it has
 * @nr_filled: how many of them are not empty
 * @complete: its end lies within the head
 * @loose: a space follows a delimiter, as in prose
 * @names: its fields are single words or empty
 * @has_column: one of its fields is the column that was looked for
 */
struct row {
	size_t nr_fields;
	size_t nr_filled;
	bool complete;
	bool loose;
	bool names;
	bool has_column;
};

static void add_field(struct row *row, const char *p, const char *end, const char *column)
{
	if (end - p >= 2 && *p == '"' && end[-1] == '"') {
		p++;
		end--;
	} else if (row->nr_fields && p < end && *p == ' ') {
		row->loose = true;
	}
	while (p < end && *p == ' ')
		p++;
	if (column && (size_t)(end - p) == strlen(column) && !strncasecmp(p, column, end - p))
		row->has_column = true;
	row->nr_filled += p < end;
	if (p < end && isdigit((unsigned char)*p))
		row->names = false;
	for (; p < end; p++)
		if (!isalnum((unsigned char)*p) && !is_one_of(*p, "_-."))
			row->names = false;
	row->nr_fields++;
}

/* Takes a record, and any blank lines before it, off the start of @head. */
static struct row take_row(struct head *head, char delimiter, const char *column)
{
	struct row row = { .names = true };
	const char *p = head->text, *field;
	bool quoted = false;

	while (p < head->end && is_one_of(*p, "\r\n"))
		p++;
	head->text = p;
	if (p == head->end)
		return row;
	for (field = p; p < head->end && (quoted || !is_one_of(*p, "\r\n")); p++) {
		if (*p == '"' && *field == '"') {
			quoted = !quoted;
		} else if (*p == delimiter && !quoted) {
			add_field(&row, field, p, column);
			field = p + 1;
		}
	}
	add_field(&row, field, p, column);
	row.complete = p < head->end || head->whole;
	head->text = p;
	return row;
}

/* How many records follow, if all have @nr_fields fields; otherwise 0. */
static size_t count_even_rows(struct head head, char delimiter, size_t nr_fields)
{
	for (size_t nr = 0;; nr++) {
		struct row row = take_row(&head, delimiter, NULL);

		if (!row.nr_fields)
			return nr;
		if (!row.complete && row.nr_fields <= nr_fields)
			return nr + 1;
		if (row.nr_fields != nr_fields)
			return 0;
	}
}

static bool starts_with_rule(struct head head)
{
	while (head.text < head.end && is_one_of(*head.text, "|: \r\n"))
		head.text++;
	return head_starts_with(head, "-");
}

bool has_csv_header(const struct head *head, const char *column)
{
	for (const char *delimiter = ",\t;|"; *delimiter; delimiter++) {
		struct head rest = *head;
		struct row row = take_row(&rest, *delimiter, column);

		if (row.has_column && row.complete && row.nr_filled > 1 && !row.loose)
			/* A line of dashes follows the header of a table in Markdown. */
			return *delimiter != '|' || !starts_with_rule(rest);
	}
	return false;
}

/* Whether a header that has @column follows a short title, or has spaces after its delimiters. */
static bool has_untidy_header(struct head head, char delimiter, const char *column)
{
	for (int line = 0; line <= MAX_TITLE_ROWS; line++) {
		struct row row = take_row(&head, delimiter, column);

		if (row.has_column && row.names && row.nr_filled > 1)
			return count_even_rows(head, delimiter, row.nr_fields);
	}
	return false;
}

static bool has_even_rows(struct head head, char delimiter)
{
	bool indented = head.text < head.end && is_one_of(*head.text, " \t");
	struct row first = take_row(&head, delimiter, NULL);
	size_t nr;

	if (first.nr_filled < 2 || !first.complete || first.loose || indented)
		return false;
	nr = count_even_rows(head, delimiter, first.nr_fields);
	return first.names ? nr > 0 : nr + 1 >= MIN_BARE_ROWS;
}

static bool looks_like_table(const struct head *head, char delimiter, const char *column)
{
	return has_even_rows(*head, delimiter) || has_untidy_header(*head, delimiter, column);
}

static bool contains(const struct head *head, const char *text)
{
	return memmem(head->text, head->end - head->text, text, strlen(text));
}

const char *records_problem(const struct head *head, const char *column)
{
	if ((head_starts_with(*head, "WARC/") && contains(head, "\nWARC-")) ||
	    head_starts_with(*head, "filedesc://"))
		return WARC;
	if (head_starts_with(*head, "<") && contains(head, "<mediawiki "))
		return XML("a MediaWiki dump");
	if (head_starts_with(*head, "<") && contains(head, "<row Id=\""))
		return XML("a Stack Exchange dump");
	if (head_starts_with(*head, "<docid="))
		return XML("a series of documents");
	if (looks_like_table(head, '\t', column))
		return TABLE("TSV");
	if (looks_like_table(head, ',', column) || looks_like_table(head, ';', column))
		return TABLE("CSV");
	return NULL;
}
