#include "kernels/cuda/staging.h"

#include <algorithm>

namespace rectool::cuda {
namespace {

constexpr size_t kPieceBytes = size_t{64} << 10;
// Fewer bytes than this are copied sooner than other threads wake up.
constexpr size_t kMinSharedBytes = size_t{256} << 10;

}  // namespace

const void* Staging::stage(std::span<const std::byte> host) {
  if (host.empty()) return nullptr;
  const Uploads::Reservation place = context_.reserve_upload(host.size());
  for (size_t first = 0; first < host.size(); first += kPieceBytes)
    pieces_.push_back({host.subspan(first, std::min(kPieceBytes, host.size() - first)), place.pinned + first});
  if (!collecting_) copy_pieces();
  return place.device;
}

void Staging::together(const std::function<void()>& stage_all) {
  collecting_ = true;
  stage_all();
  collecting_ = false;
  copy_pieces();
}

void Staging::copy_pieces() {
  const auto copy = [&](size_t i) { std::memcpy(pieces_[i].pinned, pieces_[i].host.data(), pieces_[i].host.size()); };
  size_t bytes = 0;
  for (const Piece& piece : pieces_) bytes += piece.host.size();
  if (bytes >= kMinSharedBytes) {
    pool_.parallel_for(pieces_.size(), copy);
  } else {
    for (size_t i = 0; i < pieces_.size(); ++i) copy(i);
  }
  pieces_.clear();
}

}  // namespace rectool::cuda
