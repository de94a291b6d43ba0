// Runs a fused plan a tile at a time. A tensor that is adjacent across a tile is read and written in place, and a value
// that is the same all over one is computed once. Fused steps and epilogues both run on it.
#pragma once

#include "kernels/cpu/fused_plan.hpp"

namespace ingot::kernels::cpu {

class Interpreter {
 public:
  // With `streaming`, results go past the caches where they can.
  Interpreter(const FusedPlan& plan, const KernelSet& kernels, bool streaming = false);

  // Items are rows, or across rows, tiles.
  static int64_t item_count(const FusedPlan& plan);
  // Returns false if an index from the data was out of range.
  bool run(Range items);
  // Runs one phase of a plan that has one item, and if it is an element phase, only for some tiles. `totals` has the
  // earlier phases' reductions, and `parts` gets this one's. Each lies there as it does in the pool.
  bool run_share(size_t phase, Range tiles, const float* totals, float* parts);

  // Runs the plan of an Epilogue on dense products, and replaces them by the results.
  void finish(float* products, const float* residual, int64_t count, const float* second_products = nullptr);

 private:
  using Value = FusedPlan::Value;
  using Operand = FusedPlan::Operand;

  // The part of the tile that a view's guards let through, and the address of the tile's first point.
  struct Patch {
    Range runs, points;
    int64_t address = 0;
    bool dense = false;  // It is the whole tile, in whole blocks, and adjacent in the tensor.
  };

  // This says which tile of a view was last loaded.
  struct Held {
    int64_t address, height, width;

    bool operator==(const Held& other) const = default;
  };

  static constexpr int whole_blocks(int count) { return (count + kBlock - 1) / kBlock * kBlock; }

  void place(int64_t index, int first_axis, int end_axis);
  void run_phase(Level level, size_t first, size_t end, Range tiles);
  void finish_deferred();
  void run_chain(size_t id, uint32_t* result, int points, bool streaming);
  void execute(size_t first, size_t end);
  void execute(size_t id);
  void sweep(const FusedPlan::SweptPhase& phase, size_t first, size_t end);
  void defer(const SweepCall& call);
  float run_beside_deferred(const SweepCall& reduction);
  uint32_t* destination(size_t id);
  void compute(size_t id);
  void accumulate(size_t id, double part);
  void combine(size_t id, const uint32_t* source, int64_t step, int count);
  void join_runs(size_t id);
  void reduce(size_t id);

  // These are in tile_access.cpp.
  bool move_patch(size_t view, const Patch& patch, uint32_t* tile, bool loads) const;
  void transpose(const std::byte* from, int64_t from_pitch, std::byte* to, int64_t to_pitch, int64_t ahead) const;
  int64_t ahead_of(const Operand& operand) const;
  bool load_transposed(size_t view, const Patch& patch, uint32_t* result);
  void load_patch(size_t view, const Patch& patch, uint32_t* result);
  bool gather_words(const Value& value, const Patch& patch, uint32_t* result) const;
  void gather(const Value& value, const Patch& patch, uint32_t* result);
  void count_along(const Operand& operand, const Patch& patch, uint32_t* result) const;
  uint32_t load_one(size_t view, int64_t address) const;
  void load(size_t id);
  void copy(const Value& store);
  void store_pairs(const Value& store);
  void store(const Value& value);
  Patch patch_of(const Operand& operand) const;
  template <class Visit>
  void for_each_point(const Operand& operand, const Patch& patch, Visit visit) const;

  uint32_t* buffer(size_t id) { return pool_ + plan_.values[id].buffer; }
  int count() const { return static_cast<int>(height_ * width_); }

  const FusedPlan& plan_;
  const KernelSet& kernels_;
  const bool streaming_;
  FusedPlan::PerAxis at_{};
  int64_t height_ = 1, width_ = 1;  // These are the sizes of the current tile.
  bool in_range_ = true;
  bool repeats_ = false;             // The phase has run before, and has stored its results.
  bool reloaded_ = false;            // A steady load has changed in this tile.
  const uint32_t* ahead_ = nullptr;  // the next row's part of a tensor that this tile reads
  SweepCall deferred_{};             // what is left of the last row's store
  std::byte* tensors_[kMaxViews];
  Held held_[kMaxViews];
  uint8_t holders_[kMaxViews];  // These are the values that hold those tiles.
  const uint32_t* places_[kMaxInstructions];
  // If a chain reads a load's bytes in their tensor, or writes its own there, this says where. Otherwise it is null.
  std::byte* bytes_[kMaxInstructions];
  double totals_[kMaxInstructions];
  alignas(64) uint32_t deferred_values_[kMaxSources][kBlock];
  alignas(64) uint32_t pool_[FusedPlan::kPoolWords];
};

// A product's epilogue, made ready for one run.
class Epilogue {
 public:
  explicit Epilogue(const FusedProgram* program);
  Epilogue(const Epilogue&) = delete;
  Epilogue& operator=(const Epilogue&) = delete;

  // Call this only if there is a program.
  const FusedPlan& plan() const { return *plan_; }

 private:
  View views_[kEpilogueViews];
  std::optional<FusedPlan> plan_;
};

}  // namespace ingot::kernels::cpu
