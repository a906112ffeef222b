// SPDX-License-Identifier: MIT
// Arrow IPC files and streams.  A record batch is a row group.  Arrow reads a batch whole and
// cannot list where the batches are, so this finds them, and leaves in the file the buffers
// that Arrow need not look at.
#include <optional>

#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>

#include "values.h"

namespace bpe {
namespace {

namespace ipc = arrow::ipc;
using Bytes = Source::Bytes;
using Batch = std::shared_ptr<arrow::RecordBatch>;

constexpr std::string_view file_magic{ "ARROW1\0\0", 8 };
// The numbers of fields in Arrow's Message.fbs and File.fbs.
constexpr int message_header = 2, batch_length = 0, batch_compression = 3, footer_batches = 3;
constexpr int footer_block_size = 24;

// Just enough of FlatBuffers to read the fields above, which Arrow's headers do not give.
class Flat {
public:
	explicit Flat(Bytes bytes) : bytes_(std::move(bytes)) {}

	template <typename T> T get(uint64_t at) const
	{
		T value;

		if (at > uint64_t(bytes_->size()) || sizeof(T) > bytes_->size() - at)
			throw std::runtime_error("its metadata is malformed");
		memcpy(&value, bytes_->data() + at, sizeof(T));
		return value;
	}
	uint64_t follow(uint64_t at) const { return at + get<uint32_t>(at); }
	// Where a table's field is, or 0 if it is absent.
	uint64_t field(uint64_t table, int number) const
	{
		uint64_t slots = table - get<int32_t>(table);
		int slot = 4 + 2 * number;
		int at = slot < get<uint16_t>(slots) ? get<uint16_t>(slots + slot) : 0;

		return at ? table + at : 0;
	}

private:
	Bytes bytes_;
};

// A message without its body.
struct Head {
	std::unique_ptr<ipc::Message> message;
	int64_t body;
	int64_t end;
	int64_t nr_rows = 0;
	bool may_be_compressed = true;
};

// The body of one record batch, as the file from which Arrow reads its buffers.
class Body : public Source {
public:
	Body(const Table &table, const Head &head) : Source(table), head_(head) {}

	using Source::ReadAt;
	arrow::Result<Bytes> ReadAt(int64_t pos, int64_t len, bool) override
	{
		if (pos < 0 || len < 0 || len > head_.end - head_.body - pos)
			return arrow::Status::Invalid("a buffer lies outside its record batch");
		if (head_.may_be_compressed)
			return Source::ReadAt(head_.body + pos, len, false);
		return std::make_shared<StoredBuffer>(head_.body + pos, len);
	}

private:
	const Head &head_;
};

class IpcTable : public Table {
public:
	explicit IpcTable(const tok_table_file &from);
	std::unique_ptr<Cursor> cursor_at(size_t group) override;
	Batch read_batch(size_t group) const;

	ipc::IpcReadOptions options;
	// It is at the schema, if the table is to be read as a stream from its start.
	std::shared_ptr<Source> source;
	bool is_file;
	// A dictionary's strings lie in other messages, which only Arrow's own readers apply.
	bool has_dictionary;

private:
	std::optional<Head> read_head(int64_t pos) const;
	void list_file();
	void list_stream();

	std::shared_ptr<arrow::Schema> schema_;
	std::unique_ptr<ipc::Message> schema_message_;

	friend class Replay;
};

// Gives Arrow's stream reader the schema again, since a pipe cannot, and then the rest.
class Replay : public ipc::MessageReader {
public:
	Replay(const IpcTable &table, Source &source) : table_(table), source_(source) {}

	arrow::Result<std::unique_ptr<ipc::Message>> ReadNextMessage() override
	{
		if (!std::exchange(started_, true))
			return ipc::Message::Open(table_.schema_message_->metadata(), nullptr);
		return ipc::ReadMessage(&source_, arrow::system_memory_pool());
	}

private:
	const IpcTable &table_;
	Source &source_;
	bool started_ = false;
};

class IpcCursor : public Cursor {
public:
	IpcCursor(IpcTable &table, size_t group);
	bool add_row(tok_frames &frames) override;

private:
	Batch next_batch();

	const IpcTable &table_;
	size_t next_group_;
	std::shared_ptr<Source> source_;
	std::shared_ptr<ipc::RecordBatchFileReader> file_reader_;
	std::shared_ptr<ipc::RecordBatchStreamReader> stream_reader_;
	std::optional<Values> values_;
	int64_t at_ = 0;
	bool ended_ = false;
};

bool uses_dictionary(const arrow::DataType &declared)
{
	const arrow::DataType &type = stored_type(declared);

	return type.id() == arrow::Type::DICTIONARY ||
	       (type.num_fields() && uses_dictionary(*type.field(0)->type()));
}

[[noreturn]] void refuse_joined()
{
	throw Refusal("more data follows the end of the Arrow stream; name each file separately "
		      "instead of joining them");
}

IpcTable::IpcTable(const tok_table_file &from) : Table(from), source(new Source(*this))
{
	bool is_sized = file.size != TOK_SIZE_UNKNOWN;
	ipc::DictionaryMemo memo;

	options.memory_pool = arrow::system_memory_pool();
	options.use_threads = false;
	options.ensure_native_endian = false;
	if (check(source->Peek(4)) == "FEA1")
		throw Refusal("it is Feather version 1; save it as version 2, which is Arrow IPC");
	is_file = check(source->Peek(8)) == file_magic;
	if (is_file && !is_sized)
		throw Refusal("an Arrow IPC file cannot be read from a pipe or a compressed file, "
			      "since its index is at its end; save or unpack it first");
	if (is_file) {
		schema_ = check(ipc::RecordBatchFileReader::Open(source, options))->schema();
	} else {
		schema_message_ = check(ipc::ReadMessage(source.get(), options.memory_pool));
		if (!schema_message_)
			throw std::runtime_error("it has no schema");
		schema_ = check(ipc::ReadSchema(*schema_message_, &memo));
	}
	if (!schema_->is_native_endian())
		throw Refusal("it was written in another machine's byte order");

	int index = find_column(schema_->field_names());

	require_text(*schema_->field(index), schema_->field_names());
	options.included_fields = { index };
	has_dictionary = uses_dictionary(*schema_->field(index)->type());
	if (is_sized)
		is_file ? list_file() : list_stream();
}

// Returns nothing at the end of a stream.
std::optional<Head> IpcTable::read_head(int64_t pos) const
{
	int32_t len = -1;

	if (uint64_t(pos) == file.size)
		return {};
	// Since Arrow 0.15, a marker of -1 stands before the length.
	for (int i = 0; i < 2 && len == -1; i++, pos += sizeof(len))
		read_exactly(pos, &len, sizeof(len));
	if (!len && !is_file && uint64_t(pos) != file.size)
		refuse_joined();
	if (!len)
		return {};

	Bytes metadata = check(source->ReadAt(pos, len, false));
	Head head{ check(ipc::Message::Open(metadata, nullptr)), pos + len, 0 };

	if (uint64_t(head.message->body_length()) > file.size - head.body)
		throw std::runtime_error("the file ends inside a record batch");
	head.end = head.body + head.message->body_length();
	if (head.message->type() == ipc::MessageType::RECORD_BATCH) {
		Flat flat(metadata);
		uint64_t batch = flat.follow(flat.field(flat.follow(0), message_header));

		if (uint64_t at = flat.field(batch, batch_length))
			head.nr_rows = flat.get<int64_t>(at);
		head.may_be_compressed = flat.field(batch, batch_compression) ||
					 head.message->custom_metadata();
	}
	return head;
}

void IpcTable::list_stream()
{
	int64_t pos = check(source->Tell());

	while (auto head = read_head(pos)) {
		if (head->message->type() == ipc::MessageType::RECORD_BATCH)
			add_group(head->nr_rows, pos, head->end - pos);
		else if (head->message->type() != ipc::MessageType::DICTIONARY_BATCH)
			refuse_joined();
		pos = head->end;
	}
}

// A file ends with its footer, the footer's length and "ARROW1".
void IpcTable::list_file()
{
	int64_t footer_end = file.size - 10;
	int32_t len;

	read_exactly(footer_end, &len, sizeof(len));
	Flat footer(check(source->ReadAt(footer_end - len, len, false)));
	uint64_t field = footer.field(footer.follow(0), footer_batches);
	uint64_t blocks = field ? footer.follow(field) : 0;
	uint64_t nr = field ? footer.get<uint32_t>(blocks) : 0;

	for (uint64_t i = 0; i < nr; i++) {
		int64_t pos = footer.get<int64_t>(blocks + 4 + i * footer_block_size);
		auto head = read_head(pos);

		if (!head || head->message->type() != ipc::MessageType::RECORD_BATCH)
			throw std::runtime_error("its footer points to no record batch");
		add_group(head->nr_rows, pos, head->end - pos);
	}
}

Batch IpcTable::read_batch(size_t group) const
{
	std::optional<Head> head = read_head(groups[group].offset);
	ipc::DictionaryMemo memo;

	if (!head)
		throw std::runtime_error("a record batch is missing");
	Body body(*this, *head);

	return check(ipc::ReadRecordBatch(*head->message->metadata(), schema_, &memo, options,
					  &body));
}

std::unique_ptr<Cursor> IpcTable::cursor_at(size_t group)
{
	return std::make_unique<IpcCursor>(*this, group);
}

IpcCursor::IpcCursor(IpcTable &table, size_t group)
	: table_(table), next_group_(group), source_(table.source)
{
	bool is_sized = table.file.size != TOK_SIZE_UNKNOWN;

	if (is_sized) {
		source_ = std::make_shared<Source>(table);
		check(source_->Seek(check(table.source->Tell())));
	}
	if (table.has_dictionary && table.is_file) {
		file_reader_ = check(ipc::RecordBatchFileReader::Open(source_, table.options));
	} else if (!is_sized || table.has_dictionary) {
		stream_reader_ = check(ipc::RecordBatchStreamReader::Open(
			std::make_unique<Replay>(table, *source_), table.options));
		next_group_ = 0;
	}
	row = table.first_row(next_group_);
}

// Returns null at the end.
Batch IpcCursor::next_batch()
{
	if (stream_reader_) {
		Batch batch = check(stream_reader_->Next());

		if (!batch && !check(source_->Peek(1)).empty())
			refuse_joined();
		offset = check(source_->Tell());
		return batch;
	}
	if (next_group_ == table_.nr_groups)
		return nullptr;
	size_t group = next_group_++;

	return file_reader_ ? check(file_reader_->ReadRecordBatch(group)) :
			      table_.read_batch(group);
}

bool IpcCursor::add_row(tok_frames &frames)
{
	while (!values_ || at_ == values_->size()) {
		values_.reset();
		Batch batch = ended_ ? nullptr : next_batch();

		ended_ = !batch;
		if (ended_)
			return false;
		values_.emplace(table_, batch->column_data(0));
		at_ = 0;
		if (values_->size() != batch->num_rows())
			throw std::runtime_error("a column is not as long as its record batch");
	}
	values_->add(frames, at_++);
	if (!stream_reader_) {
		const tok_row_group &group = table_.groups[next_group_ - 1];

		offset = group.offset + uint64_t(1.0 * group.len * at_ / values_->size());
	}
	return true;
}

} // namespace

std::unique_ptr<Table> open_ipc(const tok_table_file &file)
{
	return std::make_unique<IpcTable>(file);
}

} // namespace bpe
