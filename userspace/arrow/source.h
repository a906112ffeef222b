// SPDX-License-Identifier: MIT
// What Parquet and Arrow IPC both need: the file as Arrow sees one, and the column's type.
#ifndef BPE_ARROW_SOURCE_H
#define BPE_ARROW_SOURCE_H

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/type.h>

#include "check.h"
#include "plugin.h"

namespace bpe {

// A table's file.  Every read happens on the calling thread, with memory from malloc().
class Source : public arrow::io::RandomAccessFile {
public:
	using Bytes = std::shared_ptr<arrow::Buffer>;

	explicit Source(const Table &table) : table_(table) {}

	arrow::Result<int64_t> ReadAt(int64_t pos, int64_t len, bool may_be_short,
				      void *out) override;
	arrow::Result<Bytes> ReadAt(int64_t pos, int64_t len, bool may_be_short) override;
	arrow::Result<int64_t> ReadAt(int64_t pos, int64_t len, void *out) override;
	arrow::Result<Bytes> ReadAt(int64_t pos, int64_t len) override;
	arrow::Future<Bytes> ReadAsync(const arrow::io::IOContext &, int64_t pos, int64_t len,
				       bool may_be_short) override;
	arrow::Future<Bytes> ReadAsync(const arrow::io::IOContext &, int64_t pos,
				       int64_t len) override;
	arrow::Result<int64_t> Read(int64_t len, void *out) override;
	arrow::Result<Bytes> Read(int64_t len) override;
	// The next bytes, which Read() then gives without reading the file again.
	arrow::Result<std::string_view> Peek(int64_t len) override;
	arrow::Status Seek(int64_t pos) override;

	arrow::Result<int64_t> GetSize() override { return table_.file.size; }
	arrow::Result<int64_t> Tell() const override { return pos_; }
	arrow::Status Close() override { return arrow::Status::OK(); }
	bool closed() const override { return false; }

private:
	Bytes allocate(int64_t pos, int64_t len) const;

	const Table &table_;
	int64_t pos_ = 0;
	std::string peeked_;
};

// Stands for a buffer that is still in the file, where Arrow needs only its size.
struct StoredBuffer : arrow::Buffer {
	StoredBuffer(uint64_t at, int64_t len) : arrow::Buffer(nullptr, len), pos(at) {}
	const uint64_t pos;
};

// The type that an extension type is stored as, or else the type itself.
const arrow::DataType &stored_type(const arrow::DataType &type);

// Refuses a column that holds neither strings nor lists of them.
void require_text(const arrow::Field &column, const std::vector<std::string> &names);

} // namespace bpe

#endif // BPE_ARROW_SOURCE_H
