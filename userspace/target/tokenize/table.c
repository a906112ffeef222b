// SPDX-License-Identifier: MIT
#include <assert.h>
#include <errno.h>

#include "table.h"

#define ENTRY_OF(kind)	(BPE_NVME_ENTRY_BLANK + (kind) - TOK_RECORD_BLANK)
#define AGREES(name)	(ENTRY_OF(TOK_RECORD_##name) == BPE_NVME_ENTRY_##name)

static_assert(AGREES(SYNTAX) && AGREES(TRUNCATED) && AGREES(TRAILING) && AGREES(ARRAY) &&
	      AGREES(NOT_OBJECT) && AGREES(TOO_DEEP) && AGREES(NO_FIELD) && AGREES(NOT_STRING) &&
	      AGREES(NOT_UTF8) && AGREES(SURROGATE), "kinds of records are in the wire's order");

uint32_t table_entry(enum tok_record_kind kind, uint64_t nr_ids)
{
	return kind == TOK_RECORD_DOCUMENT ? nr_ids : ENTRY_OF(kind);
}

/* Writes nothing, but keeps the entry if there is room. */
void table_count(struct table *table, uint32_t entry)
{
	table->nr++;
	if (table->buffered < TABLE_BUFFER_ENTRIES)
		table->buf[table->buffered++] = htole32(entry);
}

/* Drops the kept entries, so that every one can be passed to table_append() again. */
void table_rewind(struct table *table)
{
	table->buffered = 0;
}

static int flush(struct table *table)
{
	const struct job *job = table->job;
	uint64_t offset = job->report.offset + table_size(table->written);
	size_t len = table_size(table->buffered);

	table->written += table->buffered;
	table->buffered = 0;
	return job->report.len ? medium_write(table->medium, &job->out, offset, table->buf, len) : 0;
}

/* Here and in table_end(), -ESTALE means that the text changed after it was counted. */
int table_append(struct table *table, uint32_t entry)
{
	if (table->written + table->buffered == table->nr)
		return -ESTALE;
	table->buf[table->buffered++] = htole32(entry);
	return table->buffered == TABLE_BUFFER_ENTRIES ? flush(table) : 0;
}

int table_end(struct table *table)
{
	if (!table->job->report.len)
		return 0;
	return table->written + table->buffered == table->nr ? flush(table) : -ESTALE;
}
