// SPDX-License-Identifier: MIT
#include "values.h"

namespace bpe {

using arrow::Type;

constexpr uint64_t window_size = 128 << 10;
// A string view holds a text of up to this length itself.
constexpr uint64_t view_inline = 12;

Values::Values(const Table &table, std::shared_ptr<arrow::ArrayData> array)
	: table_(table), array_(std::move(array)), type_(stored_type(*array_->type))
{
	if (array_->dictionary)
		inner_ = std::make_unique<Values>(table, array_->dictionary);
	else if (!array_->child_data.empty())
		inner_ = std::make_unique<Values>(table, array_->child_data[0]);
	else if (type_.id() == Type::DICTIONARY)
		throw std::runtime_error("a dictionary is missing");
}

std::string_view Values::bytes(size_t buffer, uint64_t at, uint64_t len)
{
	auto *from = buffer < array_->buffers.size() ? array_->buffers[buffer].get() : nullptr;
	uint64_t size = from ? from->size() : 0;

	if (!len)
		return {};
	if (!from || at > size || len > size - at)
		throw std::runtime_error("a value lies outside its buffer");
	if (from->data())
		return { from->data_as<char>() + at, len };

	Window &window = windows_[std::min(buffer, windows_.size() - 1)];
	uint64_t pos = dynamic_cast<const StoredBuffer &>(*from).pos + at;

	if (pos < window.pos || pos + len > window.pos + window.bytes.size()) {
		window.pos = pos;
		window.bytes.resize(std::max(len, std::min(window_size, size - at)));
		table_.read_exactly(pos, window.bytes.data(), window.bytes.size());
	}
	return { window.bytes.data() + (pos - window.pos), len };
}

uint64_t Values::integer(size_t buffer, int width, uint64_t i)
{
	uint64_t value = 0;

	memcpy(&value, bytes(buffer, i * width, width).data(), width);
	return le64toh(value);
}

void Values::add_string(tok_frames &frames, int width, int64_t i)
{
	uint64_t start = integer(1, width, i);

	add_frame(frames, TOK_FRAME_STRING, bytes(2, start, integer(1, width, i + 1) - start));
}

// A view is four words: the length, and then the text or its first bytes, buffer and offset.
void Values::add_view(tok_frames &frames, int64_t i)
{
	uint64_t word = 4 * uint64_t(i), len = integer(1, 4, word);

	add_frame(frames, TOK_FRAME_STRING,
		  len <= view_inline ?
			  bytes(1, 4 * (word + 1), len) :
			  bytes(2 + integer(1, 4, word + 2), integer(1, 4, word + 3), len));
}

void Values::add_list(tok_frames &frames, uint64_t item, uint64_t nr)
{
	size_t start = frames.len;

	if (nr > uint64_t(inner_->size()))
		throw std::runtime_error("a list is longer than its array");
	add_frame(frames, TOK_FRAME_LIST);
	while (nr--)
		inner_->add(frames, item++);
	tok_frames_end_list(&frames, start);
}

void Values::add(tok_frames &frames, int64_t i)
{
	Type::type id = type_.id();
	bool is_large = id == Type::LARGE_STRING || id == Type::LARGE_BINARY ||
			id == Type::LARGE_LIST || id == Type::LARGE_LIST_VIEW;
	int width = is_large ? 8 : 4;

	if (i < 0 || i >= size())
		throw std::runtime_error("an index lies outside its array");
	i += array_->offset;
	if (id == Type::NA || (array_->buffers.at(0) && !(integer(0, 1, i / 8) >> i % 8 & 1)))
		return add_frame(frames, TOK_FRAME_NULL);

	switch (id) {
	case Type::DICTIONARY:
		return inner_->add(frames, integer(1, type_.byte_width(), i));
	case Type::STRING_VIEW:
	case Type::BINARY_VIEW:
		return add_view(frames, i);
	case Type::LIST:
	case Type::LARGE_LIST: {
		uint64_t item = integer(1, width, i);

		return add_list(frames, item, integer(1, width, i + 1) - item);
	}
	case Type::LIST_VIEW:
	case Type::LARGE_LIST_VIEW:
		return add_list(frames, integer(1, width, i), integer(2, width, i));
	case Type::FIXED_SIZE_LIST: {
		uint64_t nr = static_cast<const arrow::FixedSizeListType &>(type_).list_size();

		return add_list(frames, i * nr, nr);
	}
	default:
		return add_string(frames, width, i);
	}
}

} // namespace bpe
