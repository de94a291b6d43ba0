#include "sdk/base/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace ingot {

Status system_error(std::string_view action, const std::string& path) {
  const int cause = errno;
  const Code code = cause == ENOENT ? Code::not_found : cause == ENOMEM ? Code::out_of_memory : Code::io_error;
  return error(code, "cannot ", action, " ", path, ": ", std::generic_category().message(cause));
}

int open_for_reading(const std::string& path) { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK); }

Result<uint64_t> size_of_regular_file(int descriptor, const std::string& name) {
  struct stat facts {};
  if (::fstat(descriptor, &facts) != 0) return system_error("open", name);
  if (S_ISREG(facts.st_mode)) return static_cast<uint64_t>(facts.st_size);
  return error(Code::io_error, name, S_ISDIR(facts.st_mode) ? " is a folder, not a file" : " is not a regular file");
}

MappedFile::Opened MappedFile::open(const std::string& path) {
  const Descriptor descriptor(open_for_reading(path));
  if (descriptor.get() < 0) return system_error("open", path);
  INGOT_ASSIGN(const uint64_t size, size_of_regular_file(descriptor.get(), path));
  return open(descriptor.get(), 0, size, path);
}

MappedFile::Opened MappedFile::open(int descriptor, uint64_t offset, uint64_t bytes, std::string name) {
  if (bytes == 0) return over({}, std::move(name));
  std::shared_ptr<MappedFile> file(new MappedFile(std::move(name)));
  const size_t before = offset % ::sysconf(_SC_PAGESIZE);
  void* start =
      ::mmap(nullptr, before + bytes, PROT_READ, MAP_PRIVATE, descriptor, static_cast<off_t>(offset - before));
  if (start == MAP_FAILED) return system_error("map", file->path_);
  file->pages_ = {static_cast<std::byte*>(start), before + bytes};
  file->bytes_ = file->pages_.subspan(before);
  file->is_of_file_ = true;
  return std::shared_ptr<const MappedFile>(std::move(file));
}

MappedFile::Opened MappedFile::over(std::span<const std::byte> bytes, std::string name) {
  std::shared_ptr<MappedFile> file(new MappedFile(std::move(name)));
  file->bytes_ = bytes;
  return std::shared_ptr<const MappedFile>(std::move(file));
}

MappedFile::Opened MappedFile::blank(size_t bytes, std::string name) {
  if (bytes == 0) return over({}, std::move(name));
  std::shared_ptr<MappedFile> file(new MappedFile(std::move(name)));
  void* start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return system_error("copy", file->path_);
  ::madvise(start, bytes, MADV_HUGEPAGE);  // a hint, which may be refused
  file->bytes_ = file->pages_ = {static_cast<std::byte*>(start), bytes};
  return std::shared_ptr<const MappedFile>(std::move(file));
}

MappedFile::~MappedFile() {
  if (!pages_.empty()) ::munmap(pages_.data(), pages_.size());
}

void MappedFile::release(std::span<const std::byte> part) const {
  if (!is_of_file_) return;
  const size_t before = (part.data() - pages_.data()) % ::sysconf(_SC_PAGESIZE);
  ::madvise(const_cast<std::byte*>(part.data()) - before, before + part.size(), MADV_DONTNEED);
}

void MappedFile::cache_in_huge_pages(std::span<const std::byte> part) const {
  constexpr int kPopulateRead = 22;  // MADV_POPULATE_READ, which older headers lack. It never raises SIGBUS.
  if (!is_of_file_ || part.size() < kHugePageBytes || ::madvise(pages_.data(), pages_.size(), MADV_HUGEPAGE) != 0)
    return;
  for (size_t at = -reinterpret_cast<uintptr_t>(part.data()) % kHugePageBytes; at < part.size(); at += kHugePageBytes)
    ::madvise(const_cast<std::byte*>(&part[at]), 1, kPopulateRead);
  release(part);
}

}  // namespace ingot
