#include "model_format/read_weights.hpp"

#include <algorithm>
#include <atomic>
#include <thread>

namespace ingot::format {
namespace {

constexpr size_t kMostThreads = 8;  // With more threads, memory or storage is the limit.
// A piece is hashed straight after it is read, while it is still in the core's own cache.
constexpr uint64_t kPieceBytes = 128 << 10;

// This is the range of the weights that one checksum covers: a block, or in a file without blocks a whole segment.
std::vector<Segment> checksummed_parts(const Description& description) {
  if (description.block_checksums.empty()) return description.segments;
  std::vector<Segment> blocks;
  for (const Segment& segment : description.segments) {
    for (uint64_t done = 0; done < segment.bytes; done += kBlockBytes) {
      blocks.push_back({segment.offset + done, std::min(kBlockBytes, segment.bytes - done),
                        description.block_checksums[blocks.size()]});
    }
  }
  return blocks;
}

// This holds one thread's buffers and results. All of it is allocated beforehand, so that the thread can't throw.
struct Reader {
  std::vector<std::byte> piece = std::vector<std::byte>(kPieceBytes);
  Checksum checksum;
  int read_error = 0;
  const Segment* damaged = nullptr;
};

}  // namespace

Status read_weights(const ModelSource& source, uint64_t at, const Description& description, bool verify,
                    std::span<std::byte> copy) {
  const std::vector<Segment> parts = checksummed_parts(description);
  // Weights that stay in the file are read here for the first time, which decides how the system caches them.
  const MappedFile::Opened view = copy.empty() ? source.view_from(at) : MappedFile::over({}, source.name());
  std::atomic<size_t> next = 0;
  const auto work = [&](Reader& reader) {
    for (size_t index = next++; index < parts.size(); index = next++) {
      const Segment& part = parts[index];
      if (copy.empty() && view.ok()) (*view)->cache_in_huge_pages((*view)->bytes().subspan(part.offset, part.bytes));
      reader.checksum.reset();
      for (uint64_t done = 0; done < part.bytes && reader.read_error == 0; done += kPieceBytes) {
        const std::span piece(copy.empty() ? reader.piece.data() : &copy[part.offset + done],
                              std::min(kPieceBytes, part.bytes - done));
        reader.read_error = source.read(at + part.offset + done, piece);
        if (verify) reader.checksum.add(piece);
      }
      if (verify && reader.checksum.value() != part.checksum) reader.damaged = &part;
      if (reader.read_error != 0 || reader.damaged != nullptr) next = parts.size();
    }
  };

  const size_t cores = std::thread::hardware_concurrency();
  std::vector<Reader> readers(std::clamp<size_t>(std::min(cores, parts.size()), 1, kMostThreads));
  {
    std::vector<std::jthread> helpers;
    try {
      for (Reader& reader : std::span(readers).subspan(1)) helpers.emplace_back(work, std::ref(reader));
    } catch (const std::exception&) {  // The threads that did start do the work.
    }
    work(readers[0]);
  }
  for (const Reader& reader : readers) {
    INGOT_TRY(source.read_failure(reader.read_error));
    if (reader.damaged == nullptr) continue;
    return error(Code::bad_model, source.name(), " is damaged: the ", reader.damaged->bytes, " bytes of weights from ",
                 at + reader.damaged->offset, " don't match their checksum.", kCopyItAgain);
  }
  return {};
}

}  // namespace ingot::format
