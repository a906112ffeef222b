// SPDX-License-Identifier: MIT
// The values of an array from an Arrow IPC file, as frames.
#ifndef BPE_ARROW_VALUES_H
#define BPE_ARROW_VALUES_H

#include <array>

#include <arrow/array/data.h>

#include "source.h"

namespace bpe {

// Nothing has validated the array, so every access is checked against its buffer's size.
class Values {
public:
	Values(const Table &table, std::shared_ptr<arrow::ArrayData> array);
	int64_t size() const { return array_->length; }
	void add(tok_frames &frames, int64_t i);

private:
	// The part of a stored buffer that was last read.
	struct Window {
		uint64_t pos = 0;
		std::string bytes;
	};

	std::string_view bytes(size_t buffer, uint64_t at, uint64_t len);
	uint64_t integer(size_t buffer, int width, uint64_t i);
	void add_string(tok_frames &frames, int width, int64_t i);
	void add_view(tok_frames &frames, int64_t i);
	void add_list(tok_frames &frames, uint64_t item, uint64_t nr);

	const Table &table_;
	std::shared_ptr<arrow::ArrayData> array_;
	const arrow::DataType &type_;
	// The items of a list, or the strings of a dictionary.
	std::unique_ptr<Values> inner_;
	std::array<Window, 3> windows_;
};

} // namespace bpe

#endif // BPE_ARROW_VALUES_H
