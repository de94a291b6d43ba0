#include "model_format/model_writer.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <utility>

#include "sdk/base/mapped_file.hpp"
#include "sdk/base/output_file.hpp"

namespace ingot::format {
namespace {

// A segment becomes one allocation on a GPU, and some drivers stop at 1 GiB. Only a lone tensor makes a larger one.
constexpr int64_t kSegmentTarget = int64_t{512} << 20;

// The writer numbers a file's schedules as `weights` does: the ranks first, and then the other programs.
Schedule& schedule_at(Description& description, size_t index) {
  const auto ranks = static_cast<size_t>(description.ranks());
  return index < ranks ? description.schedule_of(static_cast<int>(index)) : description.other_programs[index - ranks];
}

struct Placed {
  size_t schedule;
  TensorId id;
  uint64_t bytes;
};

// Gives each weight its segment and its offset, and adds the segments to the description.
class WeightPlacer {
 public:
  WeightPlacer(Description& description, std::span<const WeightSource> weights)
      : description_(description), weights_(weights) {}

  // Returns the weights of each segment.
  Result<std::vector<std::vector<Placed>>> place_all() {
    for (size_t index = 0; index < weights_.size(); ++index) {
      const bool is_rank = index < static_cast<size_t>(description_.ranks());
      needs_segment_ = needs_segment_ || is_rank;  // A rank loads only its own segments.
      Schedule& schedule = schedule_at(description_, index);
      for (TensorId id = 0; id < std::ssize(schedule.tensors); ++id) {
        Tensor& tensor = schedule.tensors[id];
        if (tensor.role != Role::weight) continue;
        INGOT_ASSIGN(const uint64_t bytes, weight_bytes(schedule, tensor));
        const Placed weight{index, id, bytes};
        INGOT_ASSIGN(const Tensor* twin, is_rank ? Result<const Tensor*>(nullptr) : find_twin(weight));
        if (twin != nullptr) std::tie(tensor.segment, tensor.offset) = std::pair(twin->segment, twin->offset);
        if (twin == nullptr) append(weight, tensor);
      }
    }
    return std::move(contents_);
  }

 private:
  const Tensor& tensor_of(const Placed& weight) {
    return schedule_at(description_, weight.schedule).tensors[weight.id];
  }

  Result<uint64_t> checksum_of(const Placed& weight) const {
    Checksum checksum;
    INGOT_TRY(weights_[weight.schedule](weight.id, [&](std::span<const std::byte> bytes) {
      checksum.add(bytes);
      return Status();
    }));
    return checksum.value();
  }

  // Returns a weight of an earlier program that has the same name and the same bytes, or null.
  Result<const Tensor*> find_twin(const Placed& weight) {
    const auto [first, end] = by_name_.equal_range(tensor_of(weight).name);
    std::optional<uint64_t> own;
    for (auto entry = first; entry != end; ++entry) {
      auto& [other, checksum] = entry->second;
      if (other.schedule == weight.schedule || other.bytes != weight.bytes) continue;
      if (!own) {
        INGOT_ASSIGN(own, checksum_of(weight));
      }
      if (!checksum) {
        INGOT_ASSIGN(checksum, checksum_of(other));
      }
      if (own == checksum) return &tensor_of(other);
    }
    return nullptr;
  }

  void append(const Placed& weight, Tensor& tensor) {
    std::vector<Segment>& segments = description_.segments;
    const auto bytes = static_cast<int64_t>(weight.bytes);
    if (std::exchange(needs_segment_, false) || (used_ > 0 && used_ + bytes > kSegmentTarget)) {
      segments.push_back({.offset = segments.empty() ? 0 : segments.back().offset + segments.back().bytes});
      contents_.emplace_back();
      used_ = 0;
    }
    tensor.segment = segments.size() - 1;
    tensor.offset = used_;
    contents_.back().push_back(weight);
    by_name_.emplace(tensor.name, std::pair(weight, std::nullopt));
    used_ = round_up(used_ + bytes, kTensorAlignment);
    segments.back().bytes = round_up(std::max<int64_t>(used_, 1), kSegmentAlignment);
  }

  Description& description_;
  std::span<const WeightSource> weights_;
  std::vector<std::vector<Placed>> contents_;
  // Each stored weight has its checksum here, once that has been needed.
  std::multimap<std::string_view, std::pair<Placed, std::optional<uint64_t>>> by_name_;
  bool needs_segment_ = true;
  int64_t used_ = 0;  // This counts the bytes of the last segment.
};

// Appends one segment to the file, in writes that end on the boundaries of huge pages.
class SegmentWriter {
 public:
  SegmentWriter(OutputFile& file, std::vector<uint64_t>& block_checksums)
      : file_(file), block_checksums_(block_checksums) {}

  uint64_t size() const { return size_; }

  Status add(std::span<const std::byte> bytes) {
    pending_.insert(pending_.end(), bytes.begin(), bytes.end());
    size_ += bytes.size();
    const uint64_t beyond = (file_.size() + pending_.size()) % kHugePageBytes;
    return pending_.size() > beyond ? flush(pending_.size() - beyond) : Status();
  }

  Status pad_to(uint64_t size) { return add(std::vector<std::byte>(size - size_)); }

  Result<uint64_t> finish() {
    INGOT_TRY(flush(pending_.size()));
    if (in_block_ > 0) end_block();
    return checksum_.value();
  }

 private:
  Status flush(size_t count) {
    const std::span<const std::byte> ready(pending_.data(), count);
    checksum_.add(ready);
    for (std::span<const std::byte> rest = ready; !rest.empty();) {
      const size_t taken = std::min<uint64_t>(rest.size(), kBlockBytes - in_block_);
      block_checksum_.add(rest.first(taken));
      rest = rest.subspan(taken);
      if ((in_block_ += taken) == kBlockBytes) end_block();
    }
    INGOT_TRY(file_.append(ready));
    pending_.erase(pending_.begin(), pending_.begin() + std::ssize(ready));
    return {};
  }

  void end_block() {
    block_checksums_.push_back(block_checksum_.value());
    block_checksum_.reset();
    in_block_ = 0;
  }

  OutputFile& file_;
  std::vector<uint64_t>& block_checksums_;
  Checksum checksum_, block_checksum_;
  std::vector<std::byte> pending_;
  uint64_t size_ = 0, in_block_ = 0;
};

std::vector<std::byte> front_of(const Description& description) {
  const std::vector<std::byte> encoded = encode_description(description);
  Header header{.version = kFormatVersion, .description_bytes = static_cast<uint32_t>(encoded.size())};
  std::memcpy(&header.magic, kMagic, sizeof kMagic);
  header.file_bytes = header.weights_offset = round_up(sizeof header + encoded.size(), kSegmentAlignment);
  for (const Segment& segment : description.segments) header.file_bytes += segment.bytes;

  std::vector<std::byte> front(header.weights_offset);
  std::memcpy(front.data(), &header, sizeof header);
  std::copy(encoded.begin(), encoded.end(), front.begin() + sizeof header);
  header.checksum = front_checksum(front);
  std::memcpy(front.data(), &header, sizeof header);
  return front;
}

}  // namespace

Status write_model(const std::string& path, Schedule schedule, std::vector<Metadata> metadata,
                   const WeightSource& weights) {
  return write_model(path, {std::move(schedule), {}, std::move(metadata)}, {&weights, 1});
}

Status write_model(const std::string& path, Description description, std::span<const WeightSource> weights) {
  INGOT_TRY(check_description(description).at("the schedule for ", path));
  INGOT_ASSIGN(const auto contents, WeightPlacer(description, weights).place_all());
  INGOT_ASSIGN(const auto file, OutputFile::create(path));

  // The front holds its place until the checksums are known.
  uint64_t blocks = 0;
  for (const Segment& segment : description.segments) blocks += blocks_in(segment);
  description.block_checksums.assign(blocks, 0);
  INGOT_TRY(file->append(front_of(description)));
  description.block_checksums.clear();
  for (size_t index = 0; index < contents.size(); ++index) {
    SegmentWriter segment(*file, description.block_checksums);
    for (const Placed& placed : contents[index]) {
      const Tensor& tensor = schedule_at(description, placed.schedule).tensors[placed.id];
      INGOT_TRY(segment.pad_to(tensor.offset));
      INGOT_TRY(
          weights[placed.schedule](placed.id, [&](std::span<const std::byte> bytes) { return segment.add(bytes); }));
      if (segment.size() != tensor.offset + placed.bytes) {
        return error(Code::internal, "tensor '", tensor.name, "' was not given the ", placed.bytes,
                     " bytes of its shape");
      }
    }
    INGOT_TRY(segment.pad_to(description.segments[index].bytes));
    INGOT_ASSIGN(description.segments[index].checksum, segment.finish());
  }
  INGOT_TRY(file->write_at(0, front_of(description)));
  return file->commit();
}

}  // namespace ingot::format
