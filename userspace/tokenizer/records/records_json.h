/* SPDX-License-Identifier: MIT */
/* One line of JSON, of any length, read through a sliding buffer in a single pass. */
#ifndef BPE_TOK_RECORDS_JSON_H
#define BPE_TOK_RECORDS_JSON_H

#include "records_reader.h"

/* A string's last character may overrun @room by less than this. */
#define STRING_SLACK	16

/**
 * struct tok_string - a JSON string, unescaped a part at a time
 * @buf: the part; has space for @room + STRING_SLACK bytes
 * @room: a part ends with the string, or as soon as it is longer than this
 * @len: bytes in the part
 * @closed: the closing quote has been passed
 * @flaw: the first invalid UTF-8 or lone surrogate, or TOK_RECORD_DOCUMENT if there is none
 */
struct tok_string {
	uint8_t *buf;
	size_t room;
	size_t len;
	bool closed;
	enum tok_record_kind flaw;
};

/* Reads the next part of an open string.  Returns a syntax error, or TOK_RECORD_DOCUMENT. */
enum tok_record_kind tok_read_string(struct tok_reader *rd, struct tok_string *str);

/* The field's value is a string or a list, whose contents begin at @pos. */
struct tok_field {
	uint64_t pos;
	bool is_list;
};

/*
 * Classifies the line at @rd, and stops at or before its LF.  For a document it sets
 * @field, and @text gets the first part of a field that is a string.
 */
enum tok_record_kind tok_scan_line(struct tok_reader *rd, struct tok_string *text,
				   struct tok_field *field);

/*
 * In a list that tok_scan_line() has accepted, moves into the next string.  Returns 1,
 * 0 at the end of the list, or -EIO if the text has changed.
 */
int tok_next_item(struct tok_reader *rd);

/*
 * The error for an unexpected byte at @rd: truncated if the line ends there, and
 * otherwise a syntax error.  Two bytes must be in the buffer.
 */
static inline enum tok_record_kind json_error(const struct tok_reader *rd)
{
	return rd->p[rd->p[0] == '\r'] == '\n' ? TOK_RECORD_TRUNCATED : TOK_RECORD_SYNTAX;
}

#endif /* BPE_TOK_RECORDS_JSON_H */
