// Looks up many rows' values at once, in a table that is small enough for the vector registers.
#pragma once

#include "predict/compact_nodes.hpp"

namespace splitwood {

// Adds tables[t][places[t * tile_rows + row]] to sums[row], for each table in order. `places` has a full
// tile for each table. Returns false, having done nothing, if a table is too large or AVX-512 is absent.
bool add_from_registers(std::span<const std::span<const double>> tables, const std::uint8_t* places,
                        Index rows, double* sums);

}  // namespace splitwood
