// Read-only access to a file's bytes, which may be mapped, copied, or borrowed from the caller. The runtime opens
// models with it, and the converter opens checkpoints.
#pragma once

#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "sdk/base/status.hpp"

namespace ingot {

// Owns a file descriptor, and closes it on destruction. A negative descriptor stands for none.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  int get() const { return number_; }
  void release() { number_ = -1; }

 private:
  int number_;
};

// Where a file system caches a file in aligned pieces of this size, a mapping of it gets huge pages. Weights then take
// far fewer misses in the processor's TLB, above all the rows of embedding tables.
constexpr uint64_t kHugePageBytes = 2 << 20;

class MappedFile {
 public:
  using Opened = Result<std::shared_ptr<const MappedFile>>;

  // Maps a whole file, following symbolic links. Anything but a regular file is refused. An empty file gives no bytes.
  static Opened open(const std::string& path);
  // Maps part of an open file, which must be long enough. `name` stands for its path in messages.
  static Opened open(int descriptor, uint64_t offset, uint64_t bytes, std::string name);
  // Borrows the caller's bytes, which must outlive the result.
  static Opened over(std::span<const std::byte> bytes, std::string name);
  // Allocates zeroed memory, which the caller fills through pages().
  static Opened blank(size_t bytes, std::string name);

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  const std::string& path() const { return path_; }
  // The bytes of a copy, or of a whole file, begin on a page boundary.
  std::span<const std::byte> bytes() const { return bytes_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()}; }

  // Returns the whole pages that hold the bytes. It is empty if the bytes are borrowed.
  std::span<std::byte> pages() const { return pages_; }

  // Lets the system drop the pages of `part`, which lies within bytes(), if it can read them again when next touched.
  void release(std::span<const std::byte> part) const;
  // Has the system read `part` into its cache as huge pages, if it can and has not cached it already. Later faults in
  // this mapping would read as much at once, so use one that is soon dropped.
  void cache_in_huge_pages(std::span<const std::byte> part) const;

 private:
  explicit MappedFile(std::string path) : path_(std::move(path)) {}

  std::string path_;
  std::span<std::byte> pages_;  // that are ours to unmap
  std::span<const std::byte> bytes_;
  bool is_of_file_ = false;
};

// Returns a descriptor, or -1 with errno set. It doesn't wait, even for a named pipe that has no writer.
int open_for_reading(const std::string& path);
// Returns the size of an open file. Anything but a regular file is refused.
Result<uint64_t> size_of_regular_file(int descriptor, const std::string& name);

// Builds the status for a failed system call from errno, in the form "cannot ACTION PATH: reason".
Status system_error(std::string_view action, const std::string& path);

}  // namespace ingot
