// Thresholds that print briefly, so that the printed one can be the tested one.
#pragma once

#include "column.hpp"

namespace splitwood {

// A threshold with low <= threshold < high, for two neighbouring values of a node. For numbers it is the
// shortest decimal within 1% of the distance from the midpoint; for dates, the roundest moment near it.
double threshold_between(double low, double high, Kind kind, bool single_precision);

// The midpoint plus its possible rounding error, so that a value that lies on it is at or below the result.
double just_past_midpoint(double low, double high, bool single_precision);

}  // namespace splitwood
