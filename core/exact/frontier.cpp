#include "exact/frontier.hpp"

#include "common/parallel.hpp"
#include "exact/partition.hpp"
#include "exact/surrogate.hpp"

namespace splitwood {
namespace {

constexpr Index rows_per_task = 4096;
constexpr Index cells_per_tile = 1 << 17;

}  // namespace

Frontier::Frontier(SortedTable table, std::vector<std::int32_t> rows, const Targets& targets,
                   std::string_view criterion, SearchParams params, int threads)
    : columns_(std::move(table.columns)),
      targets_(targets),
      criterion_name_(criterion),
      params_(std::move(params)),
      table_rows_(table.rows),
      is_sparse_(table.is_sparse),
      threads_(threads_for(8 * std::ssize(rows) * column_count(), threads)),
      nodes_{{.end = std::ssize(rows)}},
      rows_(std::move(rows)),
      varies_(columns_.size(), params_.features.empty()),
      destination_(table_rows_, dropped),
      workspaces_(threads_) {
  const Index slots = std::ssize(rows_);
  targets.check_rows(rows_, table_rows_);
  require(!columns_.empty(), "the sorted table is empty or was given away");
  require(params_.min_leaf_rows >= 1, "a leaf needs at least one row");
  require(params_.resolutions.empty() || params_.resolutions.size() == columns_.size(),
          "there must be one resolution per column");
  require(params_.monotonic_cst.empty() || params_.monotonic_cst.size() == columns_.size(),
          "there must be one monotonic constraint per column");
  for (const Index feature : params_.features) {
    require(feature >= 0 && feature < column_count(), "no such column");
    varies_[feature] = true;
  }
  for (const SortedColumn& column : columns_) kinds_.push_back(column.values.kind);
  reserve_slots(slots);
  require(!is_sparse_ ||
              (scanner_->takes_sums && !params_.random_cuts && params_.missing != MissingRule::surrogate),
          "these rules need a dense table");
  if (!scanner_->weighted()) {
    const double rows_needed = std::min(std::ceil(params_.min_leaf_weight), static_cast<double>(slots));
    if (rows_needed > static_cast<double>(params_.min_leaf_rows)) {
      params_.min_leaf_rows = static_cast<Index>(rows_needed);
    }
  }
  for (Index slot = 0; slot < slots; ++slot) destination_[rows_[slot]] = make_entry(slot, false);
}

void Frontier::reserve_slots(Index slots) {
  if (slots <= capacity_) return;
  capacity_ = slots;
  scanner_.reset();
  scanner_ = make_scanner(criterion_name_, targets_, slots);
  const bool orders_categories =
      !params_.branch_per_category && std::ranges::count(kinds_, Kind::category) > 0;
  if (orders_categories) scanner_->measure_errors(slots);
}

std::span<const std::int32_t> Frontier::rows_of(Index node) const {
  require(stage_ != Stage::failed && node >= 0 && node < std::ssize(nodes_), "no such node");
  return std::span(rows_).subspan(nodes_[node].begin, nodes_[node].size());
}

void Frontier::check(Splits& splits) const {
  require(stage_ == Stage::scanned, "splitting follows scan");
  splits.check(kinds_);
  require(splits.size() == std::ssize(nodes_), "each node needs a split or a leaf");
}

ColumnSearch Frontier::search(Index column, Index node, int thread) {
  require(column >= 0 && column < column_count() && (is_sparse_ || varies(node, column)),
          "that column can't split");
  if (is_sparse_) return search_listed(node, sparse_nodes_[node].place_of(column), thread);
  const Entry* const first = columns_[column].entries->data() + nodes_[node].first_entry;
  return search_among({first, first + nodes_[node].size()}, column, node, thread);
}

ColumnSearch Frontier::search_among(std::span<const Entry> entries, Index column, Index node, int thread) {
  const int direction = params_.monotonic_cst.empty() ? 0 : params_.monotonic_cst[column];
  const double resolution = params_.resolutions.empty() ? 0 : params_.resolutions[column];
  const std::uint64_t seed = params_.random_cuts ? mix(mix(mix(params_.seed, depth_), node), column) : 0;
  return {*scanner_,  params_, columns_[column],    nodes_[node], rows_.data(), direction,
          resolution, seed,    workspaces_[thread], entries};
}

Index Frontier::live_rows() const {
  Index rows = 0;
  for (const Node& node : nodes_) rows += node.size();
  return rows;
}

// Returns the bounds of chunks that hold a task's worth of rows, and that never separate siblings.
std::vector<Index> Frontier::chunk_nodes(Index family_size) const {
  std::vector<Index> bounds{0};
  for (Index node = 0, rows = 0; node < std::ssize(nodes_);) {
    rows += nodes_[node++].size();
    if (node < std::ssize(nodes_) && (rows < rows_per_task || node % family_size != 0)) continue;
    bounds.push_back(node);
    rows = 0;
  }
  return bounds;
}

void Frontier::for_each_node(Index cost_per_row, const std::function<void(Index, int)>& work) {
  const std::vector<Index> bounds = chunk_nodes(1);
  const int thread_count = threads_for(live_rows() * cost_per_row, threads_);
  parallel_for(std::ssize(bounds) - 1, thread_count, [&](Index task, int thread) {
    for (Index node = bounds[task]; node < bounds[task + 1]; ++node) work(node, thread);
  });
}

void Frontier::summarise(double* values) {
  require(stage_ == Stage::routed && !nodes_.empty(), "summarise follows a routing that split a node");
  for_each_node(2, [&](Index node, int thread) {
    scanner_->summarise(nodes_[node], rows_.data(), fractions_.empty() ? nullptr : fractions_.data(),
                        values + node * width(), workspaces_[thread].scratch);
  });
  stage_ = Stage::summarised;
}

std::vector<Frontier::Tile> Frontier::make_tiles() const {
  std::vector<Tile> tiles;
  const std::vector<Index> bounds = chunk_nodes(2);
  const Index cells = std::min(cells_per_tile, live_rows() * column_count() / (4 * threads_));
  for (std::size_t chunk = 0; chunk + 1 < bounds.size(); ++chunk) {
    Index rows = 0;
    for (Index node = bounds[chunk]; node < bounds[chunk + 1]; ++node) rows += nodes_[node].size();
    const Index columns = std::max<Index>(1, cells / rows);
    for (Index first = 0; first < column_count(); first += columns) {
      tiles.push_back({bounds[chunk], bounds[chunk + 1], first, std::min(first + columns, column_count())});
    }
  }
  return tiles;
}

// Returns each node's place in `open`, or -1.
std::vector<Index> Frontier::places_of(std::span<const Index> open, Index statistics) const {
  std::vector<Index> places(nodes_.size(), -1);
  for (Index place = 0; place < std::ssize(open); ++place) {
    require(open[place] >= 0 && open[place] < std::ssize(nodes_), "no such node");
    places[open[place]] = place;
  }
  require(statistics == 0 || statistics == 1 || statistics == 3,
          "a scan gives nothing, scores or gain ratio terms");
  return places;
}

void Frontier::scan(std::span<const Index> open, Index statistics, const bool* wanted, double* results) {
  const bool is_first = !(wanted && stage_ == Stage::scanned);
  require(!is_sparse_, "a sparse table needs scan_sparse");
  require(!is_first || stage_ == Stage::summarised, "scan follows summarise");
  const std::vector<Index> places = places_of(open, statistics);
  const Index statistic = column_count() * std::ssize(open);
  std::fill_n(results, statistics * statistic, -infinity);
  for (Index node = 0; node < std::ssize(nodes_); ++node) {
    if (places[node] < 0) std::fill_n(&varies(node, 0), column_count(), false);
  }

  stage_ = Stage::failed;  // unless it gets to the end
  if (is_first && !open.empty() && !families_.empty()) partition_multiway(places);
  const std::vector<Tile> tiles = open.empty() ? std::vector<Tile>() : make_tiles();
  const int thread_count = threads_for(live_rows() * column_count(), threads_);
  parallel_for(std::ssize(tiles), thread_count, [&](Index task, int thread) {
    const Tile& tile = tiles[task];
    for (Index column = tile.first_column; column < tile.last_column; ++column) {
      if (is_first && depth_ == 0 && varies(0, column)) select_rows(column);
      for (Index node = tile.first_node; node < tile.last_node; ++node) {
        const bool starts_family = is_first && depth_ > 0 && families_.empty() && node % 2 == 0;
        if (starts_family && (varies(node, column) || varies(node + 1, column)))
          partition_in_two(column, node, thread);
        if (!varies(node, column)) continue;
        const Index position = column * std::ssize(open) + places[node];
        if (wanted && !wanted[position]) continue;
        const ColumnSearch here = search(column, node, thread);
        if (here.is_constant()) {
          varies(node, column) = false;
        } else if (statistics > 0) {
          here.write_statistics(statistics, results + position, statistic);
        }
      }
    }
  });
  stage_ = Stage::scanned;
}

Splits Frontier::describe(std::span<const Index> features, std::span<const double> scores, double* gains) {
  require(stage_ == Stage::scanned, "describe follows scan");
  require(features.size() == nodes_.size() && scores.size() == nodes_.size(), "each node needs a choice");
  std::vector<Split> found(nodes_.size());
  for_each_node(2, [&](Index node, int thread) {
    const Index column = features[node];
    gains[node] = 0;
    if (column == no_feature) return;
    found[node] = search(column, node, thread).describe(scores[node], gains[node]);
    found[node].feature = static_cast<std::int32_t>(column);
  });
  Splits splits;
  for (const Split& split : found) splits.append(split);
  return splits;
}

Surrogates Frontier::find_surrogates(Splits splits, Index most, std::vector<double>& agreements) {
  check(splits);
  require(!is_sparse_, "surrogates need a dense table");
  ensure_size(branches_, std::ssize(rows_));
  std::vector<std::vector<Surrogate>> found(nodes_.size());
  for_each_node(column_count(), [&](Index node, int thread) {
    if (splits.child_count[node] == 0) return;
    const Index primary = splits.feature[node];
    require(splits.child_count[node] == 2 && varies(node, primary), "only a two-way split has surrogates");
    search(primary, node, thread).mark_branches(splits, node, not_seen, branches_.data());
    double sides[2] = {0, 0};
    for (Index slot = nodes_[node].begin; slot < nodes_[node].end; ++slot) {
      if (branches_[slot] >= 0) sides[branches_[slot]] += scanner_->weight(slot);
    }
    const std::int32_t larger = sides[1] > sides[0];
    const double known = sides[0] + sides[1];
    std::vector<Surrogate>& best = found[node];
    for (Index column = 0; column < column_count(); ++column) {
      checkpoint();
      if (column == primary || !varies(node, column)) continue;
      Surrogate surrogate = find_surrogate(search(column, node, thread), branches_.data(), larger);
      surrogate.agreement /= known;
      if (surrogate.agreement <= sides[larger] / known + tie_tolerance) continue;
      surrogate.split.feature = static_cast<std::int32_t>(column);
      const auto is_worse = [&](const Surrogate& other) {
        return other.agreement + tie_tolerance < surrogate.agreement;
      };
      best.insert(std::ranges::find_if(best, is_worse), std::move(surrogate));
      if (std::ssize(best) > most) best.pop_back();
    }
  });
  Surrogates surrogates;
  for (const std::vector<Surrogate>& best : found) {
    surrogates.count.push_back(static_cast<std::int32_t>(best.size()));
    for (const Surrogate& surrogate : best) {
      surrogates.splits.append(surrogate.split);
      agreements.push_back(surrogate.agreement);
    }
  }
  return surrogates;
}

}  // namespace splitwood
