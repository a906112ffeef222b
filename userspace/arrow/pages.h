// SPDX-License-Identifier: MIT
// The pages of a Parquet column, decompressed ahead of their turn on several threads.
#ifndef BPE_ARROW_PAGES_H
#define BPE_ARROW_PAGES_H

#include <deque>
#include <future>

#include <parquet/column_reader.h>
#include <parquet/file_reader.h>

#include "source.h"

namespace bpe {

// Only the calling thread reads the file.  Working by page keeps the threads busy and the
// memory bounded, whether the row groups are small or huge.
class PagesAhead {
public:
	PagesAhead(const Table &table, const parquet::FileMetaData &metadata, int leaf,
		   const parquet::ReaderProperties &properties, size_t first_group);
	// The pages of a row group.  Ask for the groups in order.
	std::unique_ptr<parquet::PageReader> pages_of(size_t group);

private:
	class Outline;
	class GroupReader;

	struct Pending {
		size_t group;
		int64_t size;
		std::future<std::shared_ptr<parquet::Page>> page;
	};

	bool start_page();
	std::shared_ptr<parquet::Page> next_page(size_t group);

	const Table &table_;
	const parquet::FileMetaData &metadata_;
	const int leaf_;
	const parquet::ReaderProperties &properties_;
	// The row group whose pages are being found, and the reader of its page headers.
	size_t group_;
	std::shared_ptr<Source> outline_;
	std::unique_ptr<parquet::PageReader> headers_;
	parquet::Compression::type codec_ = parquet::Compression::UNCOMPRESSED;
	std::deque<Pending> pending_;
	int64_t pending_size_ = 0;
};

} // namespace bpe

#endif // BPE_ARROW_PAGES_H
