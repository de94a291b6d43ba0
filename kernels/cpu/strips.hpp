// Cuts a matrix product into tasks, each of which is a band of rows by a strip of panels. product.cpp and winograd.cpp
// both use it.
#pragma once

#include "kernels/cpu/families.hpp"

namespace ingot::kernels::cpu {

constexpr int64_t kStripColumns = kStripPanels * kPanelRows;

// These index Workspace::contents, which say whose rows and whose weights a thread's last task left there.
enum Content : uint8_t { kBand, kStrip };

// The order of the tasks gives each thread whichever is cheaper: some of the rows, which it has probably just written
// itself, or some of the weights. A thread's next task mostly has the same band, and the next strip.
class StripTasks {
 public:
  struct Work {
    int64_t batches, rows, panels;
    int64_t most_rows, most_panels;  // of a task
    int64_t row_bytes, panel_bytes;  // what a thread reads for a row, and for a panel
    bool has_groups;                 // The batches are a convolution's groups, whose channels lie side by side.
    int64_t cost;                    // of the whole, in nanoseconds or so
  };
  struct Task {
    int64_t batch, band;  // The band's number is unique among the batches.
    Range rows, panels;
    Range next_panels;  // These are probably the thread's next. They are empty if the task has all the panels.
  };

  StripTasks(const Work& work, int choice, int threads)
      : work_(work), strips_(ceil_div(work.panels, work.most_panels)) {
    // A task is worth handing over from a microsecond or two.
    const int64_t sharers = std::clamp<int64_t>(work.cost / 1500, 1, threads);
    const bool by_weights = work.batches == 1 && work.panels * work.panel_bytes > work.rows * work.row_bytes;
    shares_ = by_weights ? std::min(sharers, strips_) : 1;
    share_strips_ = ceil_div(strips_, shares_);
    // Some more tasks than threads keep the threads level.
    const int64_t wanted = tasks_for(choice, std::clamp<int64_t>(work.cost / sharers / 8000, 1, 4)) * sharers;
    int64_t bands = std::max(ceil_div(work.rows, work.most_rows), ceil_div(wanted, strips_ * work.batches));
    if (work.batches == 1 || work.has_groups) bands = round_up(bands, ceil_div(sharers, shares_));
    height_ = round_up(ceil_div(work.rows, bands), work.rows >= 8 * kRowGrain * bands ? kRowGrain : 2);
    height_ = std::min(std::max<int64_t>(height_, 6), work.most_rows);
    bands_ = ceil_div(work.rows, height_);
  }

  int64_t count() const { return work_.batches * shares_ * bands_ * share_strips_; }
  int64_t height() const { return height_; }

  // The last share may have fewer strips than the others. Its spare tasks have no panels.
  Task operator[](int64_t index) const {
    const auto take = [&](int64_t count) { return count == 1 ? 0 : std::exchange(index, index / count) % count; };
    const int64_t own = take(share_strips_), group = take(work_.has_groups ? work_.batches : 1), band = take(bands_);
    const int64_t first = take(shares_) * share_strips_, strip = first + own, batch = group + index;
    const int64_t next = strip + 1 < std::min(first + share_strips_, strips_) ? strip + 1 : first;
    return {batch,
            batch * bands_ + band,
            {band * height_, std::min((band + 1) * height_, work_.rows)},
            panels_of(strip),
            next == strip ? Range{} : panels_of(next)};
  }

 private:
  // Strips are as even as they can be, since a narrow tile is slower.
  Range panels_of(int64_t strip) const {
    return strip >= strips_ ? Range{} : Range{strip * work_.panels / strips_, (strip + 1) * work_.panels / strips_};
  }

  Work work_;
  int64_t strips_, shares_, share_strips_, height_, bands_;
};

}  // namespace ingot::kernels::cpu
