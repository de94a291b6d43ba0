// What the user asks of sharding. docs/sharding.md has the method.
#pragma once

#include <string>
#include <vector>

namespace ingot::converter::shard {

// Ranks in a grid, numbered along the last axis first.
struct Mesh {
  std::vector<int> sizes;

  int ranks() const { return stride(-1); }
  int coordinate(int rank, int axis) const { return rank / stride(axis) % sizes[axis]; }
  // The rank that differs from this one on that axis alone.
  int moved(int rank, int axis, int to) const { return rank + (to - coordinate(rank, axis)) * stride(axis); }

 private:
  int stride(int axis) const {
    int product = 1;
    for (size_t later = axis + 1; later < sizes.size(); ++later) product *= sizes[later];
    return product;
  }
};

// For each axis of a tensor, the mesh axis that splits it, or kWhole.
using Mapping = std::vector<int>;
constexpr int kWhole = -1;

struct Request {
  Mesh mesh;
  // By the source's names. With none, a decoder is split by heads, and tables are dealt out.
  std::vector<std::pair<std::string, Mapping>> marks;
};

}  // namespace ingot::converter::shard
