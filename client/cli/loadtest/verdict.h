// What a measurement means: the thresholds that it misses, and the reasons to doubt it.
#pragma once

#include <string>
#include <vector>

#include "client/cli/loadtest/measurement.h"

namespace tensift::loadtest {

// Each in words. In a sweep, a rate must also be kept up with, and by default have no error.
std::vector<std::string> Misses(const Settings& settings, const Measurement& measurement);

// Sentences about where the tester, rather than the server, may have shaped the figures.
std::vector<std::string> Doubts(const Settings& settings, const Measurement& measurement);

}  // namespace tensift::loadtest
