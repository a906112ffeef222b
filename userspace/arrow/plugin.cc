// SPDX-License-Identifier: MIT
// The plug-in's C interface, where exceptions become errors, and the common part of a table.
#include "plugin.h"

#include <algorithm>
#include <cstdio>

#include <parquet/exception.h>

#include "check.h"

namespace bpe {
namespace {

// Arrow rewords or drops the errors that pass through it, so the errno is kept here.
thread_local int read_error;

int fail(tok_error *err, int code, const char *what, const char *detail = "")
{
	snprintf(err->msg, sizeof(err->msg), "%s%s", what, detail);
	// The message may quote the file, and must stay one harmless line.
	std::replace_if(err->msg, err->msg + strlen(err->msg),
			[](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
	return code;
}

int damaged(tok_error *err, const char *detail)
{
	if (read_error)
		return fail(err, read_error, strerror(-read_error));
	return fail(err, -EBADMSG, "the table is damaged or cut short: ", detail);
}

template <typename Work> int guarded(tok_error *err, Work work) noexcept
{
	read_error = 0;
	try {
		return work();
	} catch (const Refusal &refusal) {
		return fail(err, -EBADMSG, refusal.what());
	} catch (const std::bad_alloc &) {
		return fail(err, -ENOMEM, "out of memory");
	} catch (const parquet::ParquetStatusException &error) {
		if (error.status().IsOutOfMemory())
			return fail(err, -ENOMEM, "out of memory");
		return damaged(err, error.status().message().c_str());
	} catch (const std::exception &error) {
		return damaged(err, error.what());
	}
}

int cursor_next(tok_cursor *cursor, tok_frames *frames, tok_error *err)
{
	return guarded(err, [&] { return int{ static_cast<Cursor *>(cursor)->add_row(*frames) }; });
}

int table_seek(tok_table *table, uint64_t row, tok_cursor **cursor, tok_error *err)
{
	auto is_before = [&](const tok_row_group &g) { return g.first_row + g.nr_rows <= row; };
	auto *group = std::partition_point(table->groups, table->groups + table->nr_groups,
					   is_before);

	return guarded(err, [&] {
		*cursor = static_cast<Table *>(table)->cursor_at(group - table->groups).release();
		return 0;
	});
}

int table_open(const tok_table_file *file, tok_table **table, tok_error *err)
{
	auto *open = file->format == TOK_TABLE_PARQUET ? open_parquet :
		     file->format == TOK_TABLE_ARROW   ? open_ipc :
							 open_csv;

	return guarded(err, [&] {
		*table = open(*file).release();
		return 0;
	});
}

} // namespace

void check(const arrow::Status &status)
{
	if (!status.ok())
		throw parquet::ParquetStatusException(status);
}

Cursor::Cursor() : tok_cursor{}
{
	next = cursor_next;
	close = [](tok_cursor *cursor) { delete static_cast<Cursor *>(cursor); };
}

Table::Table(const tok_table_file &from) : tok_table{}, file(from), column(from.column)
{
	seek = table_seek;
	close = [](tok_table *table) { delete static_cast<Table *>(table); };
}

size_t Table::read(uint64_t pos, void *buf, size_t len) const
{
	if (pos >= file.size || !len)
		return 0;
	ssize_t got = file.read(file.arg, pos, buf, std::min<uint64_t>(len, file.size - pos));

	if (got < 0) {
		read_error = got;
		throw std::runtime_error("it cannot be read");
	}
	return got;
}

void Table::read_exactly(uint64_t pos, void *buf, size_t len) const
{
	if (read(pos, buf, len) != len)
		throw std::runtime_error("the file ends too soon");
}

uint64_t Table::first_row(size_t group) const
{
	if (group < groups_.size())
		return groups_[group].first_row;
	return groups_.empty() ? 0 : groups_.back().first_row + groups_.back().nr_rows;
}

void Table::add_group(int64_t nr_rows, int64_t offset, int64_t len)
{
	uint64_t first = first_row(groups_.size());

	if (nr_rows < 0 || first + nr_rows > INT64_MAX || offset < 0 || len < 0 ||
	    uint64_t(offset) + len > file.size)
		throw std::runtime_error("a row group does not fit in the file");
	groups_.push_back({ first, uint64_t(nr_rows), uint64_t(offset), uint64_t(len) });
	groups = groups_.data();
	nr_groups = groups_.size();
}

int Table::find_column(const std::vector<std::string> &names) const
{
	auto found = std::count(names.begin(), names.end(), column);

	if (found != 1)
		throw Refusal(std::string(found ? "there is more than one column" : TOK_NO_COLUMN) +
			      " \"" + column + '"' + list_columns(names));
	return std::find(names.begin(), names.end(), column) - names.begin();
}

std::string list_columns(const std::vector<std::string> &names)
{
	constexpr size_t max_name = 60, max_list = 260;
	std::string list;

	for (size_t i = 0; i < names.size(); i++) {
		if (list.size() > max_list)
			return list + " and " + std::to_string(names.size() - i) + " more";
		list += (i ? ", \"" : "; the columns are \"") + names[i].substr(0, max_name) +
			(names[i].size() > max_name ? "...\"" : "\"");
	}
	return list;
}

} // namespace bpe

extern "C" __attribute__((visibility("default"))) const tok_plugin TOK_PLUGIN = { bpe::table_open };
