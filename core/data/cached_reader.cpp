#include "core/data/cached_reader.h"

#include "core/data/batch_builder.h"
#include "core/data/files.h"
#include "kernels/random.h"

namespace rectool {
namespace {

// Raise it when a row's packed form changes, or the way in which any text is read.
constexpr uint64_t kCacheVersion = 1;

// So that a damaged length allocates little.
constexpr uint64_t kMaxFrameBytes = uint64_t{1} << 30;

struct FrameHead {
  uint64_t bytes = 0;
  uint64_t checksum = 0;
};

// What starts a frame. Each record is then its line, its length in 32 bits, and itself.
struct BlockHead {
  uint64_t first_record;
  uint64_t text_bytes;
  uint64_t file_offset;
};

// Of all that decides what a record means. The bindings make a new field a compile error here.
uint64_t hash_schema(const Dataset& dataset) {
  ByteWriter out;
  const auto put_names = [&](const Names& names) {
    out.put(names.size());
    for (const std::string& name : names) out.put_array(name);
  };
  const auto& [format, delimiter, decimal, skip_lines, columns, pipe, expected] = dataset.text;
  out.put(kCacheVersion).put(static_cast<int>(format)).put(delimiter.value_or(0)).put(decimal.value_or(0));
  out.put(skip_lines).put_array(dataset.label_styles);
  for (const Names* names : {&columns, &expected.all, &expected.numbers, &expected.comma_lists}) put_names(*names);

  const Schema& schema = dataset.schema;
  put_names({schema.weight.value_or(""), schema.group.value_or("")});
  for (const auto& [name, kind, classes] : schema.labels) {
    out.put('L').put_array(name).put(static_cast<int>(kind));
    put_names(classes);
  }
  for (const auto& [name, table, size, buckets, vocab_file, vocab, separator, weighted, expire_after, min_count] :
       schema.sparse) {
    out.put('S').put_array(name).put(size.value_or(0)).put(buckets.value_or(0)).put_array(vocab).put_array(separator);
    out.put<int>(weighted ? 1 : 0);
  }
  for (const auto& [name, dim, column, log1p, separator] : schema.dense)
    out.put('D').put_array(name).put(dim).put<int>(log1p ? 1 : 0).put_array(separator);
  return hash_text(out.take());
}

// Of how the file was found to be written, which its name and the files before it have a say in.
uint64_t hash_source(const Source& source) {
  uint64_t hash = substream(static_cast<uint64_t>(source.format), source.header_line);
  if (const Names* columns = source.parser->columns()) {
    for (const std::string& name : *columns) hash = hash_text(name, hash);
  }
  return hash;
}

}  // namespace

CachedReader::CachedReader(DatasetPtr dataset, ThreadPool& pool)
    : dataset_(std::move(dataset)),
      pool_(pool),
      schema_hash_(dataset_->cache ? hash_schema(*dataset_) : 0),
      reader_(dataset_->files, dataset_->text) {
  if (!dataset_->cache) return;
  for (const Path& file : dataset_->files) change_times_.push_back(File::open(file).change_time());
}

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
  const Path& file = dataset_->files[first_->file];
  key_ = hash_text(std::filesystem::canonical(file).native(), schema_hash_);
  stamp_ = key_;
  for (const uint64_t part : {digest_of(identify({file})), change_times_[first_->file], hash_source(*first_->source)})
    stamp_ = substream(stamp_, part);
  frames_ = records_ = 0;
  offset_ = sizeof stamp_;
  copy_ = dataset_->cache->open(key_, stamp_);
  if (!copy_) start_copy();
  return true;
}

void CachedReader::start_copy() {
  copy_.reset();
  frames_ = 0;
  draft_ = dataset_->cache->start(key_, stamp_);
}

std::shared_ptr<const Block> CachedReader::replay() {
  try {
    FrameHead head;
    copy_->read_at(offset_, std::span(&head, 1));
    offset_ += sizeof head;
    if (head.bytes > std::min(kMaxFrameBytes, copy_->size() - offset_)) throw IoError("a block is too long");
    std::string frame(head.bytes, '\0');
    copy_->read_at(std::exchange(offset_, offset_ + head.bytes), std::span(frame));
    if (hash_text(frame, stamp_ + frames_++) != head.checksum) throw IoError("a checksum differs");
    if (!frame.empty()) return to_block(std::move(frame));
  } catch (const Error& error) {
    dataset_->cache->log().warn("cache_damaged", "the cache's copy of {} is damaged, so the text is read: {}",
                                first_->source->name, error.what());
    start_copy();
    return nullptr;
  }
  reader_.skip_rest_of(first_->file);
  first_ = text_ = nullptr;
  return nullptr;
}

std::shared_ptr<const Block> CachedReader::next_text() {
  if (!text_) text_ = reader_.next();
  return text_ && text_->file == first_->file ? std::exchange(text_, nullptr) : nullptr;
}

std::shared_ptr<const Block> CachedReader::record() {
  while (draft_ && !draft_->failed() && packing_.size() < 4 * pool_.size()) {
    std::shared_ptr<const Block> block = next_text();
    if (!block) break;
    packing_.push_back(pool_.submit([dataset = dataset_, block] {
      ByteWriter frame;
      frame.reserve(block->text_bytes);
      frame.put(BlockHead{block->first_record, block->text_bytes, block->file_offset});
      BatchBuilder::pack(*dataset, *block, frame);
      return frame.take();
    }));
  }
  if (!packing_.empty()) {
    std::string frame = pool_.await(std::move(packing_.front()));
    packing_.pop_front();
    write_frame(frame);
    return to_block(std::move(frame));
  }
  if (std::shared_ptr<const Block> block = next_text()) return block;
  if (draft_) {
    write_frame({});
    // A file that changed meanwhile may have given some rows of each version.
    if (File::open(dataset_->files[first_->file]).change_time() == change_times_[first_->file]) draft_->commit();
  }
  draft_.reset();
  first_.reset();
  return nullptr;
}

void CachedReader::write_frame(std::string_view frame) {
  draft_->write(ByteWriter().put(FrameHead{frame.size(), hash_text(frame, stamp_ + frames_++)}).take());
  draft_->write(frame);
}

std::shared_ptr<const Block> CachedReader::to_block(std::string frame) const {
  auto block = std::make_shared<Block>(Block{.text = std::move(frame), .source = first_->source, .file = first_->file});
  ByteReader reader(block->text);
  const auto head = reader.get<BlockHead>();
  block->first_record = head.first_record;
  block->text_bytes = head.text_bytes;
  block->file_offset = head.file_offset;
  block->progress = first_->progress + reader_.share_of(head.file_offset - first_->file_offset);
  while (!reader.done()) {
    const auto line = reader.get<uint64_t>();
    block->records.push_back({reader.take_bytes(reader.get<uint32_t>()), block->source.get(), line});
  }
  return block;
}

}  // namespace rectool
