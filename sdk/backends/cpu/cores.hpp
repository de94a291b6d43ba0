// How many threads are worth starting.
#pragma once

#include <string>
#include <vector>

namespace ingot::backends {

// The processors that this process may run on.
std::vector<int> allowed_processors();

// Tells kinds of processor apart. It is not for people.
std::string processor_model();

// The fast physical cores among `processors`, within the control group's share of time. Little cores would stall the
// big ones, and a second thread on a core adds nothing to a matmul. `system` is the folder where sysfs is mounted.
int fast_core_count(const std::vector<int>& processors, const std::string& system = "/sys");

}  // namespace ingot::backends
