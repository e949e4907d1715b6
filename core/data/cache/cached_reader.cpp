#include "core/data/cache/cached_reader.h"

#include "core/base/bytes.h"
#include "core/data/files/partitions.h"
#include "core/data/reading/added_columns.h"
#include "kernels/random.h"

namespace rectool {
namespace {

// Raise it when a row's packed form changes, or the way in which any text is read.
constexpr uint64_t kCacheVersion = 4;

// A job reads enough to be worth waking a thread for.
constexpr size_t kFramesPerJob = 8;
constexpr size_t kPackedBlocksPerThread = 4;

// Hashes all that decides what a record means. The structured bindings make a new field a compile error here.
uint64_t hash_schema(const Dataset& dataset) {
  ByteWriter out;
  const auto put_names = [&](const Names& names) {
    out.put(names.size());
    for (const std::string& name : names) out.put_array(name);
  };
  const auto& [format, encoding, delimiter, quote, escape, decimal, skip_lines, columns, pipe, added, expected, wanted,
               keeps_empty_rows, detected] = dataset.reading;
  out.put(kCacheVersion).put(static_cast<int>(format)).put(decimal.value_or(0));
  put_names({encoding.value_or(""), delimiter.value_or("")});
  out.put(quote.value_or('\n')).put(escape.value_or('\n'));
  out.put(skip_lines).put<int>(keeps_empty_rows ? 1 : 0).put_array(dataset.label_styles);
  for (const Names* names : {&columns, &expected.all, &expected.numbers, &expected.comma_lists}) put_names(*names);

  const Schema& schema = dataset.schema;
  put_names({schema.weight.value_or(""), schema.group.value_or(""), schema.time.value_or("")});
  out.put<int>(schema.spelling.normalizes() ? 1 : 0);
  put_names(schema.spelling.missing());
  for (size_t join = 0; join < schema.joins.size(); ++join) {
    const AddedColumns::Joined& side = added->joined()[join];
    out.put('J').put_array(side.column).put(side.table.hash());
    put_names(side.names);
  }
  for (const auto& [name, kind, classes, positive_from, center, scale] : schema.labels) {
    out.put('L').put_array(name).put(static_cast<int>(kind)).put(positive_from.value_or(INFINITY));
    put_names(classes);
  }
  for (const auto& [name, table, size, buckets, vocab_file, vocab, separator, weighted, expire_after, min_count,
                    splits_words, is_boolean, time_feature, is_added, described, sequence, aligned_with, history_of,
                    weight_column] : schema.sparse) {
    out.put('S').put_array(name).put(size.value_or(0)).put(buckets.value_or(0)).put_array(vocab).put_array(separator);
    out.put<int>(weighted ? 1 : 0).put<int>(splits_words ? 1 : 0).put<int>(is_boolean ? 1 : 0);
    out.put(sequence.value_or(0)).put(aligned_with.value_or(SIZE_MAX));
    put_names({history_of.value_or(""), weight_column.value_or("")});
    if (time_feature) out.put_array(time_feature->column).put(static_cast<int>(time_feature->part));
  }
  for (const auto& [name, dim, column, log1p, separator, is_added, by_quantiles, edges, described] : schema.dense)
    out.put('D').put_array(name).put(dim).put<int>(log1p ? 1 : by_quantiles ? 2 : 0).put_array(separator);
  return hash_text(out.take());
}

// Hashes the format that was detected, which also depends on the file's name and on the files before it.
uint64_t hash_source(const Source& source) {
  uint64_t hash = substream(static_cast<uint64_t>(source.format), source.header_line);
  if (const Names* columns = source.parser->columns()) {
    for (const std::string& name : *columns) hash = hash_text(name, hash);
  }
  return hash;
}

template <class T>
T pop_front(std::deque<T>& queue) {
  T first = std::move(queue.front());
  queue.pop_front();
  return first;
}

}  // namespace

CachedReader::CachedReader(DatasetPtr dataset, ThreadPool& pool, const std::stop_token& stop)
    : dataset_(std::move(dataset)),
      pool_(pool),
      schema_hash_(dataset_->cache ? hash_schema(*dataset_) : 0),
      reader_(dataset_, pool, stop) {}

std::shared_ptr<const Block> CachedReader::next() {
  if (!dataset_->cache) return reader_.next();
  while (first_ || open_file()) {
    std::shared_ptr<const Block> block = copy_ ? replay() : record();
    // After damage the text is read from its start, and what the copy has given is passed over.
    if (!block || block->first_record < records_) continue;
    records_ += block->records.size();
    return block;
  }
  return nullptr;
}

bool CachedReader::open_file() {
  if (!text_) text_ = reader_.next();
  first_ = text_;
  if (!first_) return false;
  const DataFile& file = dataset_->files[first_->file];
  key_ = hash_text(std::filesystem::canonical(file.path()).native(), schema_hash_);
  stamp_ = key_;
  for (const uint64_t part : {digest_of({file}), file.identity().changed, hash_source(*first_->source)})
    stamp_ = substream(stamp_, part);
  // The same file may be reached through folders of other names.
  for (const Partition& partition : partitions_of(file.path())) stamp_ = hash_text(partition.value, stamp_);
  records_ = 0;
  frames_requested_ = 0;
  try {
    std::optional<File> found = dataset_->cache->open(key_, stamp_);
    if (found) copy_ = std::make_shared<const CacheFileReader>(std::move(*found), stamp_);
  } catch (const Error& error) {
    warn_of_damage(error);
  }
  if (!copy_) start_copy();
  return true;
}

void CachedReader::warn_of_damage(const Error& error) const {
  dataset_->cache->log().warn("cache_damaged", "the cache's copy of {} is damaged, so the text is read: {}",
                              first_->source->name, error.what());
}

void CachedReader::start_copy() {
  copy_.reset();
  loading_.clear();
  if (auto draft = dataset_->cache->start(key_, stamp_)) draft_.emplace(std::move(draft), stamp_);
}

auto CachedReader::frame_decoder() const {
  return [first = first_, share_per_byte = reader_.share_of(1)](Recycler<Block>::Handle block) {
    block->source = first->source;
    block->file = first->file;
    unpack_frame(*block);
    block->progress = first->progress + share_per_byte * static_cast<double>(block->file_offset - first->file_offset);
    return std::shared_ptr<const Block>(std::move(block));
  };
}

void CachedReader::load_ahead() {
  while (frames_requested_ < copy_->frames() && loading_.size() < pool_.size()) {
    const size_t first = frames_requested_;
    frames_requested_ = std::min(first + kFramesPerJob, copy_->frames());
    loading_.push_back(
        pool_.submit([copy = copy_, recycler = blocks_, decode = frame_decoder(), first, end = frames_requested_] {
          Blocks blocks;
          for (size_t frame = first; frame < end; ++frame) {
            Recycler<Block>::Handle block = recycler.take();
            copy->read(frame, block->text);
            blocks.push_back(decode(std::move(block)));
          }
          return blocks;
        }));
  }
}

std::shared_ptr<const Block> CachedReader::replay() {
  load_ahead();
  if (loaded_.empty() && !loading_.empty()) {
    try {
      loaded_ = pool_.await(pop_front(loading_));
    } catch (const Error& error) {
      warn_of_damage(error);
      start_copy();
      return nullptr;
    }
  }
  if (!loaded_.empty()) return pop_front(loaded_);
  reader_.skip_rest_of(first_->file);
  copy_.reset();
  first_ = text_ = nullptr;
  return nullptr;
}

std::shared_ptr<const Block> CachedReader::next_text() {
  if (!text_) text_ = reader_.next();
  return text_ && text_->file == first_->file ? std::exchange(text_, nullptr) : nullptr;
}

std::shared_ptr<const Block> CachedReader::record() {
  while (draft_ && !draft_->failed() && packing_.size() < kPackedBlocksPerThread * pool_.size()) {
    std::shared_ptr<const Block> text = next_text();
    if (!text) break;
    packing_.push_back(pool_.submit([dataset = dataset_, recycler = blocks_, decode = frame_decoder(), text] {
      Recycler<Block>::Handle block = recycler.take();
      block->text = pack_frame(*dataset, *text);
      return decode(std::move(block));
    }));
  }
  if (!packing_.empty()) {
    std::shared_ptr<const Block> block = pool_.await(pop_front(packing_));
    draft_->add(block->text);
    return block;
  }
  if (std::shared_ptr<const Block> block = next_text()) return block;
  if (draft_) draft_->commit();
  draft_.reset();
  first_.reset();
  return nullptr;
}

}  // namespace rectool
