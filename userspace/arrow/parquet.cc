// SPDX-License-Identifier: MIT
// Parquet.  Values go from Arrow's decoded page straight into frames, so a cursor holds one
// page and the dictionary, however large the row group is.
#include <array>
#include <optional>

#include <parquet/arrow/schema.h>

#include "pages.h"

namespace bpe {
namespace {

// Pages are mostly larger than this, and so bypass the buffer.
constexpr int64_t read_buffer_size = 64 << 10;
// The delta encodings keep this many decoded values at once.
constexpr int batch_size = 32;
// Decoding is about a third of the work, so pages are decompressed ahead only if at least this
// many threads tokenize.  With fewer, the calling thread keeps up alone.
constexpr unsigned int min_threads = 4;

class ParquetTable : public Table {
public:
	explicit ParquetTable(const tok_table_file &from);
	std::unique_ptr<Cursor> cursor_at(size_t group) override;

	parquet::ReaderProperties properties{ arrow::system_memory_pool() };
	std::unique_ptr<parquet::ParquetFileReader> reader;
	int leaf;
	parquet::internal::LevelInfo levels;
	bool all_null;

private:
	void choose_column();
};

// Parquet stores a list as a run of entries.  An entry's repetition level is 0 if it starts a
// row, and its definition level tells a value from a null item, an empty list and a null row.
class ParquetCursor : public Cursor {
public:
	ParquetCursor(const ParquetTable &table, size_t group);
	bool add_row(tok_frames &frames) override;

private:
	bool open_group();
	bool has_entry();
	void add_item(tok_frames &frames);
	void add_list(tok_frames &frames);

	const ParquetTable &table_;
	size_t next_group_;
	uint64_t rows_left_ = 0;
	std::optional<PagesAhead> ahead_;
	std::shared_ptr<parquet::ColumnReader> column_;
	std::array<int16_t, batch_size> definitions_{}, repetitions_{};
	std::array<parquet::ByteArray, batch_size> values_;
	int64_t entry_ = 0, nr_entries_ = 0, value_ = 0, nr_values_ = 0;
};

ParquetTable::ParquetTable(const tok_table_file &from) : Table(from)
{
	if (file.size == TOK_SIZE_UNKNOWN)
		throw Refusal("Parquet cannot be read from a pipe or a compressed file, since its "
			      "index is at its end; save or unpack it first");
	properties.enable_buffered_stream();
	properties.set_buffer_size(read_buffer_size);
	properties.set_page_checksum_verification(true);
	reader = parquet::ParquetFileReader::Open(std::make_shared<Source>(*this), properties);
	choose_column();

	for (int i = 0; i < reader->metadata()->num_row_groups(); i++) {
		auto group = reader->metadata()->RowGroup(i);
		auto chunk = group->ColumnChunk(leaf);
		int64_t start = chunk->data_page_offset();

		if (!chunk->file_path().empty())
			throw Refusal("it only describes other Parquet files; name those instead");
		if (chunk->has_dictionary_page() && chunk->dictionary_page_offset() > 0)
			start = std::min(start, chunk->dictionary_page_offset());
		add_group(group->num_rows(), start, chunk->total_compressed_size());
	}
}

void ParquetTable::choose_column()
{
	parquet::arrow::SchemaManifest manifest;
	std::vector<std::string> names;

	check(parquet::arrow::SchemaManifest::Make(reader->metadata()->schema(), nullptr,
						   parquet::ArrowReaderProperties(), &manifest));
	names.reserve(manifest.schema_fields.size());
	for (const auto &each : manifest.schema_fields)
		names.push_back(each.field->name());
	const parquet::arrow::SchemaField *field = &manifest.schema_fields[find_column(names)];

	require_text(*field->field, names);
	if (!field->is_leaf())
		field = &field->children.at(0);
	leaf = field->column_index;
	levels = field->level_info;
	all_null = field->field->type()->id() == arrow::Type::NA;
	if (all_null && levels.rep_level)
		throw Refusal("the lists in the column \"" + column + "\" hold no text" +
			      list_columns(names));
}

std::unique_ptr<Cursor> ParquetTable::cursor_at(size_t group)
{
	return std::make_unique<ParquetCursor>(*this, group);
}

ParquetCursor::ParquetCursor(const ParquetTable &table, size_t group)
	: table_(table), next_group_(group)
{
	using Version = parquet::ApplicationVersion;
	const parquet::FileMetaData &metadata = *table.reader->metadata();
	const Version &writer = metadata.writer_version();
	// Arrow corrects for faults of these old writers only when it reads a whole column chunk.
	bool is_old = writer.VersionLt(Version::PARQUET_816_FIXED_VERSION()) ||
		      writer.VersionLt(Version::PARQUET_CPP_10353_FIXED_VERSION());

	row = table.first_row(group);
	if (table.file.threads >= min_threads && !is_old)
		ahead_.emplace(table, metadata, table.leaf, table.properties, group);
}

bool ParquetCursor::open_group()
{
	column_.reset();
	while (!rows_left_) {
		if (next_group_ == table_.nr_groups)
			return false;
		rows_left_ = table_.groups[next_group_++].nr_rows;
	}
	if (table_.all_null)
		return true;
	size_t group = next_group_ - 1;

	column_ = parquet::ColumnReader::Make(
		table_.reader->metadata()->schema()->Column(table_.leaf),
		ahead_ ? ahead_->pages_of(group) :
			 table_.reader->RowGroup(group)->GetColumnPageReader(table_.leaf),
		table_.properties.memory_pool());
	if (column_->type() != parquet::Type::BYTE_ARRAY)
		throw std::runtime_error("the column is not stored as strings");
	return true;
}

// The values of one batch are valid only until the next is read.
bool ParquetCursor::has_entry()
{
	if (entry_ < nr_entries_)
		return true;
	entry_ = value_ = nr_values_ = 0;
	nr_entries_ = static_cast<parquet::ByteArrayReader &>(*column_).ReadBatch(
		batch_size, definitions_.data(), repetitions_.data(), values_.data(), &nr_values_);
	return nr_entries_ > 0;
}

void ParquetCursor::add_item(tok_frames &frames)
{
	if (definitions_[entry_++] < table_.levels.def_level)
		return add_frame(frames, TOK_FRAME_NULL);
	if (value_ == nr_values_)
		throw std::runtime_error("a page lacks some of its values");
	add_frame(frames, TOK_FRAME_STRING, std::string_view(values_[value_++]));
}

void ParquetCursor::add_list(tok_frames &frames)
{
	int has_items = table_.levels.repeated_ancestor_def_level;
	size_t start = frames.len;

	if (definitions_[entry_] < has_items) {
		bool is_empty = definitions_[entry_++] == has_items - 1;

		return add_frame(frames, is_empty ? TOK_FRAME_LIST : TOK_FRAME_NULL);
	}
	add_frame(frames, TOK_FRAME_LIST);
	do
		add_item(frames);
	while (has_entry() && repetitions_[entry_]);
	tok_frames_end_list(&frames, start);
}

bool ParquetCursor::add_row(tok_frames &frames)
{
	if (!rows_left_ && !open_group())
		return false;
	const tok_row_group &group = table_.groups[next_group_ - 1];

	if (!column_)
		add_frame(frames, TOK_FRAME_NULL);
	else if (!has_entry())
		throw std::runtime_error("a row group has fewer rows than it declares");
	else if (table_.levels.rep_level)
		add_list(frames);
	else
		add_item(frames);
	if (!--rows_left_ && column_ && has_entry())
		throw std::runtime_error("a row group has more rows than it declares");
	offset = group.offset + group.len - uint64_t(1.0 * group.len * rows_left_ / group.nr_rows);
	return true;
}

} // namespace

std::unique_ptr<Table> open_parquet(const tok_table_file &file)
{
	return std::make_unique<ParquetTable>(file);
}

} // namespace bpe
