// SPDX-License-Identifier: MIT
// CSV with a header.  Arrow's CSV reader needs threads and a bound on the length of a row, and
// guesses types, so this feeds Arrow's parser itself.  Every field is text.
#include <algorithm>
#include <deque>
#include <optional>

#include <arrow/csv/parser.h>
#include <arrow/memory_pool.h>

#include "check.h"
#include "plugin.h"

namespace bpe {
namespace {

using arrow::csv::BlockParser;
using arrow::csv::InvalidRow;
using Text = std::optional<std::string_view>;

constexpr size_t block_size = 1 << 20;
constexpr size_t max_row_mib = 256;
constexpr size_t nowhere = std::string_view::npos;

// The file is read once, so the table holds the position and its cursor holds nothing.
class CsvTable : public Table {
public:
	explicit CsvTable(const tok_table_file &from);
	std::unique_ptr<Cursor> cursor_at(size_t) override;
	bool add_row(tok_frames &frames);
	uint64_t offset() const { return pos_ - std::min<uint64_t>(pos_, text_.size()); }

private:
	void read_more();
	void consume(size_t len);
	std::string line_at(size_t at) const;
	size_t find_stray_quote() const;
	std::vector<std::string> parse_header(char delimiter, uint32_t *len);
	void read_header();
	void drop_blank_rows(std::vector<Text> &texts) const;
	bool queue_bad_row(const InvalidRow &row);
	size_t parse_rows();

	arrow::csv::ParseOptions options_;
	int nr_columns_ = 0, index_ = 0;
	// What has been read and not parsed.  It starts with a row, on line line_.
	std::string text_;
	uint64_t pos_ = 0, line_ = 1;
	bool at_end_ = false, has_cursor_ = false;
	// The parser holds the texts of the queued rows.
	std::optional<BlockParser> parser_;
	std::deque<Text> rows_;
	// Why reading stops after those rows, if it does.
	std::string problem_;
};

class CsvCursor : public Cursor {
public:
	explicit CsvCursor(CsvTable &table) : table_(table) {}

	bool add_row(tok_frames &frames) override
	{
		bool added = table_.add_row(frames);

		offset = table_.offset();
		return added;
	}

private:
	CsvTable &table_;
};

uint64_t count_lines(std::string_view text)
{
	return std::count(text.begin(), text.end(), text.find('\n') == nowhere ? '\r' : '\n');
}

CsvTable::CsvTable(const tok_table_file &from) : Table(from)
{
	options_.newlines_in_values = true;
	read_more();
	if (text_.starts_with("\xff\xfe") || text_.starts_with("\xfe\xff") ||
	    text_.find('\0') < 2)
		throw Refusal("the CSV file is UTF-16; convert it with iconv -f UTF-16 -t UTF-8");
	if (text_.starts_with("\xef\xbb\xbf"))
		consume(3);
	read_header();
	// Tab-separated values often have no quoting, and their first quotation shows that.
	if (options_.delimiter == '\t' && find_stray_quote() != nowhere)
		options_.quoting = false;
}

// The text doubles while it holds no whole row, so a long row is parsed only a few times.
void CsvTable::read_more()
{
	size_t had = text_.size(), len = had < block_size ? block_size - had : had;

	if (at_end_)
		throw Refusal("the CSV file ends inside a quoted field of the row on " +
			      line_at(0));
	if (had >= max_row_mib << 20)
		throw Refusal("the CSV row on " + line_at(0) + " is longer than " +
			      std::to_string(max_row_mib) + " MiB, or leaves a quote open");
	text_.resize(had + len);
	size_t got = read(pos_, &text_[had], len);

	text_.resize(had + got);
	pos_ += got;
	at_end_ = got < len;
	// With this every row has an end, unless a quote is left open.
	if (at_end_)
		text_ += '\n';
}

void CsvTable::consume(size_t len)
{
	line_ += count_lines({ text_.data(), len });
	text_.erase(0, len);
}

std::string CsvTable::line_at(size_t at) const
{
	return "line " + std::to_string(line_ + count_lines({ text_.data(), at }));
}

// Finds a quoted field that goes on after its closing quote.  Arrow would drop the quotes
// silently, and one that is left open would swallow the following rows.
size_t CsvTable::find_stray_quote() const
{
	auto ends_field = [&](char c) { return c == options_.delimiter || c == '\n' || c == '\r'; };

	for (size_t at = 0; options_.quoting && (at = text_.find('"', at)) != nowhere;) {
		size_t start = at++;

		if (start && !ends_field(text_[start - 1]))
			continue;
		do {
			at = text_.find('"', at);
			if (at == nowhere || ++at == text_.size())
				return nowhere;
		} while (text_[at] == '"' && ++at);
		if (!ends_field(text_[at]))
			return start;
	}
	return nowhere;
}

// Returns no names if the text holds no whole row.
std::vector<std::string> CsvTable::parse_header(char delimiter, uint32_t *len)
{
	std::vector<std::string> names;

	options_.delimiter = delimiter;
	BlockParser parser(arrow::system_memory_pool(), options_, -1, -1, 1);

	if (parser.Parse(text_, len).ok() && parser.num_rows())
		check(parser.VisitLastRow([&](const uint8_t *name, uint32_t size, bool, bool) {
			names.emplace_back(reinterpret_cast<const char *>(name), size);
			return arrow::Status::OK();
		}));
	return names;
}

// The delimiter is the first that gives the column or, for the message, the most columns.
void CsvTable::read_header()
{
	std::string delimiters = ",\t;|";
	std::vector<std::string> best;
	uint32_t len = 0;

	if (file.delimiter)
		delimiters.insert(0, 1, file.delimiter);
	// Excel reads, and some programs write, a first line that names the delimiter.
	if (text_.starts_with("sep=") && text_.find_first_of("\r\n") == 5) {
		delimiters = text_.substr(4, 1);
		consume(5);
	}
	if (at_end_ && text_.find_first_not_of("\r\n") == nowhere)
		return text_.clear();
	for (char delimiter : delimiters) {
		std::vector<std::string> names = parse_header(delimiter, &len);
		bool found = std::count(names.begin(), names.end(), column);

		if (found || names.size() > best.size())
			best = std::move(names);
		if (found)
			break;
	}
	if (best.empty())
		throw Refusal("the CSV file does not start with a row of column names");
	index_ = find_column(best);
	nr_columns_ = best.size();
	consume(len);
}

// A spreadsheet saves an empty row as delimiters alone.
void CsvTable::drop_blank_rows(std::vector<Text> &texts) const
{
	std::vector<bool> used(texts.size());

	for (int i = 0; i < nr_columns_; i++) {
		size_t n = 0;

		check(parser_->VisitColumn(i, [&](const uint8_t *, auto len, bool quoted, bool) {
			used[n] = used[n] || len || (quoted && nr_columns_ == 1);
			n++;
			return arrow::Status::OK();
		}));
	}
	for (size_t n = 0; n < texts.size(); n++)
		if (!used[n])
			texts[n].reset();
}

// Takes a row with the wrong number of fields.  Returns false if reading stops there.
bool CsvTable::queue_bad_row(const InvalidRow &row)
{
	if (row.text.find_first_not_of(std::string(" \t") + options_.delimiter) == nowhere)
		return true;
	if (file.skip_bad) {
		rows_.emplace_back();
		return true;
	}
	problem_ = "the CSV row on " + line_at(row.text.data() - text_.data()) + " has " +
		   std::to_string(row.actual_columns) +
		   (row.actual_columns == 1 ? " field" : " fields") + TOK_RAGGED_ROW +
		   std::to_string(nr_columns_);
	return false;
}

// Queues the whole rows of the text, and returns how many bytes they are.
size_t CsvTable::parse_rows()
{
	std::vector<Text> texts;
	std::deque<InvalidRow> bad;
	arrow::csv::ParseOptions options = options_;
	uint32_t len;

	if (size_t at = find_stray_quote(); at != nowhere)
		throw Refusal("the quoted CSV field on " + line_at(at) +
			      " goes on after its closing quote; inner quotes must be doubled");
	options.invalid_row_handler = [&](const InvalidRow &row) {
		bad.push_back(row);
		return arrow::csv::InvalidRowResult::Skip;
	};
	parser_.emplace(arrow::system_memory_pool(), options, nr_columns_, 0,
			std::max<size_t>(1, block_size / nr_columns_ / 16));
	check(parser_->Parse(text_, &len));
	check(parser_->VisitColumn(index_, [&](const uint8_t *text, uint32_t size, bool, bool) {
		texts.emplace_back(std::in_place, reinterpret_cast<const char *>(text), size);
		return arrow::Status::OK();
	}));
	drop_blank_rows(texts);

	auto text = texts.begin();

	for (int64_t n = 0; text != texts.end() || !bad.empty(); n++) {
		if (text == texts.end() || (!bad.empty() && bad.front().number == n)) {
			if (!queue_bad_row(bad.front()))
				break;
			bad.pop_front();
		} else if (auto value = *text++) {
			rows_.push_back(value);
		}
	}
	return len;
}

bool CsvTable::add_row(tok_frames &frames)
{
	while (rows_.empty()) {
		if (!problem_.empty())
			throw Refusal(problem_);
		if (at_end_ && text_.empty())
			return false;
		if (!at_end_ && text_.size() < block_size)
			read_more();
		if (size_t len = parse_rows())
			consume(len);
		else
			read_more();
	}
	const Text &text = rows_.front();

	add_frame(frames, text ? TOK_FRAME_STRING : TOK_FRAME_NULL, text.value_or(""));
	rows_.pop_front();
	return true;
}

std::unique_ptr<Cursor> CsvTable::cursor_at(size_t)
{
	if (std::exchange(has_cursor_, true))
		throw Refusal("a CSV file can be read only once");
	return std::make_unique<CsvCursor>(*this);
}

} // namespace

std::unique_ptr<Table> open_csv(const tok_table_file &file)
{
	return std::make_unique<CsvTable>(file);
}

} // namespace bpe
