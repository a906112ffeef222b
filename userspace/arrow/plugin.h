// SPDX-License-Identifier: MIT
// What the readers of the three formats share.  They report a failure by throwing.
#ifndef BPE_ARROW_PLUGIN_H
#define BPE_ARROW_PLUGIN_H

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

extern "C" {
#include "tokenizer/columns_plugin.h"
}

namespace bpe {

// A failure whose message is complete.  Any other exception means that the file is damaged.
struct Refusal : std::runtime_error {
	using std::runtime_error::runtime_error;
};

class Cursor : public tok_cursor {
public:
	Cursor();
	virtual ~Cursor() = default;
	// Adds the next row to the frames, or returns false at the end.
	virtual bool add_row(tok_frames &frames) = 0;
};

class Table : public tok_table {
public:
	explicit Table(const tok_table_file &from);
	virtual ~Table() = default;
	// Makes a cursor at the start of a row group.  The index may be one past the last.
	virtual std::unique_ptr<Cursor> cursor_at(size_t group) = 0;

	// Reads less than len only at the end of the file.
	size_t read(uint64_t pos, void *buf, size_t len) const;
	void read_exactly(uint64_t pos, void *buf, size_t len) const;
	uint64_t first_row(size_t group) const;

	const tok_table_file file;
	const std::string column;

protected:
	void add_group(int64_t nr_rows, int64_t offset, int64_t len);
	// The index of the wanted column.
	int find_column(const std::vector<std::string> &names) const;

private:
	std::vector<tok_row_group> groups_;
};

std::unique_ptr<Table> open_parquet(const tok_table_file &file);
std::unique_ptr<Table> open_ipc(const tok_table_file &file);
std::unique_ptr<Table> open_csv(const tok_table_file &file);

// The end of a message about a column that cannot be used.
std::string list_columns(const std::vector<std::string> &names);

inline void add_frame(tok_frames &frames, tok_frame_kind kind, std::string_view text = {})
{
	if (tok_frames_add(&frames, kind, text.data(), text.size()))
		throw std::bad_alloc();
}

} // namespace bpe

#endif // BPE_ARROW_PLUGIN_H
