// SPDX-License-Identifier: MIT
#include "source.h"

#include <arrow/extension_type.h>
#include <arrow/type_traits.h>
#include <arrow/util/future.h>

namespace bpe {

using arrow::Result;
using Bytes = Source::Bytes;

Result<int64_t> Source::ReadAt(int64_t pos, int64_t len, bool may_be_short, void *out)
{
	if (pos < 0 || len < 0)
		return arrow::Status::Invalid("an offset or a length is negative");
	if (may_be_short)
		return table_.read(pos, out, len);
	table_.read_exactly(pos, out, len);
	return len;
}

// A damaged file may ask for any length, so this allocates no more than the file has.
Bytes Source::allocate(int64_t pos, int64_t len) const
{
	uint64_t left = table_.file.size - std::min<uint64_t>(pos, table_.file.size);

	return check(arrow::AllocateBuffer(std::min<uint64_t>(len, left),
					   arrow::system_memory_pool()));
}

Result<Bytes> Source::ReadAt(int64_t pos, int64_t len, bool may_be_short)
{
	Bytes bytes = allocate(pos, len);
	int64_t got = check(ReadAt(pos, bytes->size(), true, bytes->mutable_data()));

	if (got != len && !may_be_short)
		return arrow::Status::Invalid("the file ends too soon");
	return arrow::SliceBuffer(bytes, 0, got);
}

Result<int64_t> Source::ReadAt(int64_t pos, int64_t len, void *out)
{
	return ReadAt(pos, len, true, out);
}

Result<Bytes> Source::ReadAt(int64_t pos, int64_t len)
{
	return ReadAt(pos, len, true);
}

arrow::Future<Bytes> Source::ReadAsync(const arrow::io::IOContext &, int64_t pos, int64_t len,
				       bool may_be_short)
{
	return arrow::Future<Bytes>::MakeFinished(ReadAt(pos, len, may_be_short));
}

arrow::Future<Bytes> Source::ReadAsync(const arrow::io::IOContext &context, int64_t pos,
				       int64_t len)
{
	return ReadAsync(context, pos, len, true);
}

Result<int64_t> Source::Read(int64_t len, void *out)
{
	int64_t got = peeked_.copy(static_cast<char *>(out), len);

	peeked_.erase(0, got);
	got += check(ReadAt(pos_ + got, len - got, static_cast<char *>(out) + got));
	pos_ += got;
	return got;
}

Result<Bytes> Source::Read(int64_t len)
{
	Bytes bytes = allocate(pos_, len);

	return arrow::SliceBuffer(bytes, 0, check(Read(bytes->size(), bytes->mutable_data())));
}

Result<std::string_view> Source::Peek(int64_t len)
{
	if (int64_t had = peeked_.size(); had < len) {
		peeked_.resize(len);
		peeked_.resize(had + table_.read(pos_ + had, &peeked_[had], len - had));
	}
	return std::string_view(peeked_).substr(0, len);
}

arrow::Status Source::Seek(int64_t pos)
{
	pos_ = pos;
	peeked_.clear();
	return arrow::Status::OK();
}

const arrow::DataType &stored_type(const arrow::DataType &type)
{
	if (type.id() != arrow::Type::EXTENSION)
		return type;
	return stored_type(*static_cast<const arrow::ExtensionType &>(type).storage_type());
}

static bool holds_text(const arrow::DataType &declared, bool may_be_list)
{
	const arrow::DataType &type = stored_type(declared);
	arrow::Type::type id = type.id();

	if (id == arrow::Type::DICTIONARY)
		return holds_text(*static_cast<const arrow::DictionaryType &>(type).value_type(),
				  may_be_list);
	if (may_be_list && (arrow::is_list(id) || arrow::is_list_view(id)))
		return holds_text(*type.field(0)->type(), false);
	return arrow::is_base_binary_like(id) || arrow::is_binary_view_like(id) ||
	       id == arrow::Type::NA;
}

void require_text(const arrow::Field &column, const std::vector<std::string> &names)
{
	if (!holds_text(*column.type(), true))
		throw Refusal("the column \"" + column.name() + "\" holds " +
			      column.type()->ToString().substr(0, 100) + ", not text" +
			      list_columns(names));
}

} // namespace bpe
