// SPDX-License-Identifier: MIT
#include "pages.h"

#include <csignal>

#include <arrow/io/memory.h>
#include <parquet/column_page.h>

namespace bpe {
namespace {

using PagePtr = std::shared_ptr<parquet::Page>;

constexpr int64_t max_pending_size = 48 << 20;
constexpr size_t max_pending = 16;
// A smaller page is not worth starting a thread.
constexpr int64_t min_threaded_size = 64 << 10;

// A page points into its reader's buffer, so it keeps the reader alive.
PagePtr decompress(const std::shared_ptr<parquet::PageReader> &reader)
{
	auto both = std::make_shared<std::pair<std::shared_ptr<parquet::PageReader>, PagePtr>>(
		reader, reader->NextPage());

	if (!both->second)
		throw std::runtime_error("a page is missing");
	return { both, both->second.get() };
}

// The program's signals are for its own threads, so new ones start with all of them blocked.
struct SignalsBlocked {
	SignalsBlocked()
	{
		sigset_t all;

		sigfillset(&all);
		pthread_sigmask(SIG_BLOCK, &all, &old);
	}
	~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &old, nullptr); }
	sigset_t old;
};

} // namespace

// A column chunk in which only the page headers, which Arrow peeks at, are really read.
class PagesAhead::Outline : public Source {
public:
	Outline(const Table &table, const tok_row_group &group)
		: Source(table), end_(group.offset + group.len)
	{
		check(Seek(group.offset));
	}

	arrow::Result<std::string_view> Peek(int64_t len) override
	{
		return Source::Peek(std::min(len, end_ - check(Tell())));
	}

	using Source::Read;
	arrow::Result<Bytes> Read(int64_t len) override
	{
		int64_t pos = check(Tell());

		len = std::min(len, end_ - pos);
		check(Seek(pos + len));
		return std::make_shared<StoredBuffer>(pos, len);
	}

private:
	const int64_t end_;
};

class PagesAhead::GroupReader : public parquet::PageReader {
public:
	GroupReader(PagesAhead &pages, size_t group) : pages_(pages), group_(group) {}

	PagePtr NextPage() override { return pages_.next_page(group_); }
	void set_max_page_header_size(uint32_t) override {}

private:
	PagesAhead &pages_;
	const size_t group_;
};

PagesAhead::PagesAhead(const Table &table, const parquet::FileMetaData &metadata, int leaf,
		       const parquet::ReaderProperties &properties, size_t first_group)
	: table_(table), metadata_(metadata), leaf_(leaf), properties_(properties),
	  group_(first_group)
{
}

std::unique_ptr<parquet::PageReader> PagesAhead::pages_of(size_t group)
{
	return std::make_unique<GroupReader>(*this, group);
}

// Reads the next page and starts on it.  Returns false if the row group has no more.
bool PagesAhead::start_page()
{
	const parquet::ColumnDescriptor &column = *metadata_.schema()->Column(leaf_);

	if (!table_.groups[group_].nr_rows)
		return false;
	// Told that the pages are not compressed, Arrow only finds where each one ends.
	if (!headers_) {
		auto chunk = metadata_.RowGroup(group_)->ColumnChunk(leaf_);

		codec_ = chunk->compression();
		outline_ = std::make_shared<Outline>(table_, table_.groups[group_]);
		headers_ = parquet::PageReader::Open(
			outline_, chunk->num_values(), parquet::Compression::UNCOMPRESSED,
			parquet::ReaderProperties(properties_.memory_pool()), column);
	}
	int64_t start = check(outline_->Tell());
	PagePtr header = headers_->NextPage();

	if (!header)
		return false;
	auto stored = check(outline_->ReadAt(start, check(outline_->Tell()) - start, false));
	std::shared_ptr<parquet::PageReader> reader = parquet::PageReader::Open(
		std::make_shared<arrow::io::BufferReader>(stored), 1, codec_, properties_, column);
	// Arrow does not tell how large a dictionary will be.
	int64_t size = header->type() == parquet::PageType::DICTIONARY_PAGE ?
			       4 * stored->size() :
			       static_cast<parquet::DataPage &>(*header).uncompressed_size();
	auto when = size < min_threaded_size ? std::launch::deferred :
					       std::launch::async | std::launch::deferred;
	SignalsBlocked blocked;

	size += stored->size();
	pending_.push_back({ group_, size, std::async(when, decompress, reader) });
	pending_size_ += size;
	return true;
}

PagePtr PagesAhead::next_page(size_t group)
{
	size_t most = std::min<size_t>(table_.file.threads, max_pending);

	while (group_ < table_.nr_groups && pending_.size() < most &&
	       pending_size_ < max_pending_size) {
		if (!start_page()) {
			headers_.reset();
			group_++;
		}
	}
	if (pending_.empty() || pending_.front().group != group)
		return nullptr;
	auto page = std::move(pending_.front().page);

	pending_size_ -= pending_.front().size;
	pending_.pop_front();
	return page.get();
}

} // namespace bpe
