// Decides how the CPU runs a fused program: which axes a tile covers, and which loop computes each value over it. The
// Interpreter follows the plan. fused_plan.cpp shapes the tiles, and fused_values.cpp chooses the loops.
#pragma once

#include "kernels/cpu/kernel_set.hpp"

namespace ingot::kernels::cpu {

// Making one allocates nothing, and takes a few microseconds.
struct FusedPlan {
  static constexpr int kAxes = kMaxRank + 2;
  static constexpr int kPoolWords = 8192, kLongestTile = 1024;
  static constexpr int kMaxTables = 3, kTableEntries = 256;
  using PerAxis = std::array<int64_t, kAxes>;

  struct Operand {
    const View* view;
    PerAxis strides, begin, end;
    bool guarded;
    bool uniform;  // It has one value for a whole tile.

    bool is_level(int axis) const { return strides[axis] == 0 && end[axis] == INT64_MAX; }
  };

  // A pure value comes from a formula, a chain or a table. A store may copy from another tensor, or write both
  // halves of an i64.
  enum class Method : uint8_t { formula, chain, table, copy, pairs };

  // One instruction's result.
  struct Value {
    Opcode op;
    uint8_t operand;
    uint8_t phase;
    uint8_t source_count;
    uint8_t operands[3];           // These are the earlier values that its instruction reads.
    uint8_t sources[kMaxSources];  // These are the values that its loop reads, apart from the operands of links.
    Method method;
    uint8_t formula, first_link, link_count, table;
    uint8_t reads;
    int8_t stored_by = -1;  // It may be computed straight into this store's tensor, unless this is -1.
    int8_t code = -1;       // It is a function of this value's low byte and of constants, unless this is -1.
    uint8_t cost;           // This estimates the work of that function, in cheap instructions.
    bool fixed;             // It depends only on constants.
    bool uniform;           // It has one value for a whole tile.
    bool level;             // It has one value for each run of a tile.
    bool steady;  // It is often what it was in the last tile, as a scale for each channel is, and is then kept.
    bool needed;
    // A chain may read this load's bytes where they lie. Or it is a chain that may write bytes, or the store of one.
    bool meets_bytes;
    int buffer;  // This is its place in the interpreter's pool.
  };

  struct SweptPhase {
    int8_t loop = -1;  // This is an index into KernelSet::sweeps.
    uint8_t sink = 0, source_count = 0;
    uint8_t sources[kMaxSources] = {};
    bool fetches = false;  // It prefetches the data that comes next.
  };

  // `views` must outlive the plan. If it may have tables, call fill_tables() before running it.
  FusedPlan(const FusedProgram& fused, int outer_rank, std::span<const int64_t> step_extents,
            std::span<const View> views, bool may_have_tables = false);

  FusedPlan(const FusedPlan&) = delete;
  FusedPlan& operator=(const FusedPlan&) = delete;

  void fill_tables(const KernelSet& kernels);

  bool spans_reduced_axis() const { return across_rows && major >= outer_axes; }
  // Returns the number of words that a reduction's results take in the pool.
  int64_t total_words() const { return across_rows ? round_up(height * width, kBlock) : kBlock; }

  const FusedProgram& program;

  // Adjacent axes are merged where every view allows, and each kind is padded to two.
  int outer_axes = 0, axes = 0;
  PerAxis extents;
  int64_t rows = 1, row_length = 1;
  Operand operands[kMaxViews];
  int operand_count;

  // A tile is `height` runs of `width` points along the last two reduced axes, for one row. Or, across rows, it lies
  // along the last two outer axes, at one reduced point. Or, across rows, its runs are points of the last reduced
  // axis; a row phase then computes the same in every run.
  bool across_rows = false;
  int minor = 0;  // Runs of adjacent points lie along this axis.
  int major = 0;  // A tile's runs follow one another along this one.
  int64_t height = 1, width = 1;
  bool goes_down_first = false;  // Tiles follow each other along the major axis, and only then along the minor.
  int64_t row_tiles = 1;         // An element phase takes this many tiles.

  Value values[kMaxInstructions];
  uint8_t
      next_to_run[kMaxInstructions + 1];  // From each value on, this is the first that is needed and not a constant.
  Link links[kMaxInstructions + 1];
  uint32_t tables[kMaxTables][kTableEntries];

  // Each word holds four points of bitwise logic, so a constant is its low byte four times.
  bool packs_bytes = false;

  // If only gathers read the level values, those hold one word for each run.
  bool levels_by_run = false;

  // If every phase with a wide value is a sweep, tiles are long, and registers hold only the points that it leaves
  // over.
  bool swept = false;
  SweptPhase swept_phases[kMaxPhases];
  // The last phase, if a row's store can wait for its partner in the next row.
  const SweptPhase* deferred = nullptr;

 private:
  void merge_axes(int outer_rank, std::span<const int64_t> step_extents);
  void add_axis(int64_t extent, int from);
  void choose_axes();
  void swap_axes(int a, int b);
  void choose_long_axes();
  void choose_squares();
  void set_height(int64_t runs);
  bool gather_rows_together();
  bool match(const Sweep& sweep, bool halves, int sink, SweptPhase& phase) const;
  bool choose_sweeps();
  bool keep_values_between_phases(bool only_costly);
  int assign_slots(const bool* is_wide, int* slots) const;
  void shape_tiles(int64_t longest);

  // These are in fused_values.cpp.
  std::optional<bool> known_truth(const Value& value) const;
  std::optional<uint32_t> constant_operand(const Value& value, Opcode op) const;
  uint8_t same_low_byte(uint8_t id, uint8_t phase) const;
  uint8_t first_equal(uint8_t id) const;
  void describe(uint8_t id);
  void number_values(bool share);
  bool can_join(const Value& value, const Value& other) const;
  bool can_fold(int id, int reader) const;
  bool is_worth_a_table(const Value& value) const;
  size_t find_formula(int root, Sources& bound) const;
  int match_quantizer(int id, Link& link) const;
  int match_link(int id, Link& link) const;
  bool choose_chain(int root);
  void choose_loop(int id);
  bool is_plain_copy(const Value& store) const;
  bool is_pair(const Value& low, const Value& high) const;
  void choose_store(int id);
  void connect_bytes();
  bool can_keep_levels_by_run() const;
  void choose_loops(bool share);
  void fill_table(int last, const KernelSet& kernels);

  bool in_squares_ = false;  // A tensor is adjacent across the runs.
  const bool makes_tables_;
  int link_count_ = 0, table_count_ = 0;
};

}  // namespace ingot::kernels::cpu
