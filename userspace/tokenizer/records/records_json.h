/* SPDX-License-Identifier: MIT */
/* One line of JSON, of any length, read through a sliding buffer in a single pass. */
#ifndef BPE_TOK_RECORDS_JSON_H
#define BPE_TOK_RECORDS_JSON_H

#include "records_reader.h"

/* Strings are copied eight bytes at a time, and may overrun @room by less than this. */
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

/*
 * Classifies the line at @rd, and stops at or before its LF.  For a document, @text
 * gets the first part of the field, and @pos the position after its opening quote.
 */
enum tok_record_kind tok_scan_line(struct tok_reader *rd, struct tok_string *text, uint64_t *pos);

/*
 * The error for an unexpected byte at @rd: truncated if the line ends there, and
 * otherwise a syntax error.  Two bytes must be in the buffer.
 */
static inline enum tok_record_kind json_error(const struct tok_reader *rd)
{
	return rd->p[rd->p[0] == '\r'] == '\n' ? TOK_RECORD_TRUNCATED : TOK_RECORD_SYNTAX;
}

#endif /* BPE_TOK_RECORDS_JSON_H */
