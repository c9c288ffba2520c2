#include "frontier.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "parallel.hpp"
#include "partition.hpp"

namespace splitwood {
namespace {

constexpr Index rows_per_task = 4096;
constexpr Index cells_per_tile = 1 << 17;

void check_rows(const std::vector<std::int32_t>& rows, Index table_rows, const Targets& targets) {
  require(!rows.empty() && targets.outputs > 0, "there is nothing to train on");
  Index previous = -1;
  for (const Index row : rows) {
    require(row > previous && row < table_rows, "the rows must ascend within the table");
    targets.check(row);
    previous = row;
  }
}

}  // namespace

Frontier::Frontier(SortedTable table, std::vector<std::int32_t> rows, const Targets& targets,
                   std::string_view criterion, SearchRules rules, int threads)
    : columns_(std::move(table.columns)),
      rules_(std::move(rules)),
      table_rows_(table.rows),
      threads_(workers_for(8 * std::ssize(rows) * column_count(), threads)),
      nodes_{{.end = std::ssize(rows)}},
      rows_(std::move(rows)),
      varies_(columns_.size(), true),
      destination_(table_rows_, dropped),
      workspaces_(threads_) {
  const Index slots = std::ssize(rows_);
  check_rows(rows_, table_rows_, targets);
  require(!columns_.empty(), "the sorted table is empty or was given away");
  require(rules_.min_leaf_rows >= 1, "a leaf needs at least one row");
  require(rules_.directions.empty() || rules_.directions.size() == columns_.size(),
          "there must be one direction per column");
  criterion_ = make_criterion(criterion, targets, slots);
  const auto is_category = [](const SortedColumn& column) { return column.values.kind == Kind::category; };
  if (std::ranges::any_of(columns_, is_category)) criterion_->measure_difficulty(slots);
  if (!criterion_->weighted()) {
    const double rows_needed = std::min(std::ceil(rules_.min_leaf_weight), static_cast<double>(slots));
    if (rows_needed > static_cast<double>(rules_.min_leaf_rows)) {
      rules_.min_leaf_rows = static_cast<Index>(rows_needed);
    }
  }
  for (Index slot = 0; slot < slots; ++slot) destination_[rows_[slot]] = make_entry(slot, false);
}

Search Frontier::search(Index column, Index node, int worker) {
  const int direction = rules_.directions.empty() ? 0 : rules_.directions[column];
  const std::uint64_t seed = rules_.random_cuts ? mix(mix(mix(rules_.seed, depth_), node), column) : 0;
  return {*criterion_, rules_, columns_[column],   nodes_[node], rows_.data(),
          direction,   seed,   workspaces_[worker]};
}

Index Frontier::live_rows() const {
  Index rows = 0;
  for (const Node& node : nodes_) rows += node.size();
  return rows;
}

// The bounds of chunks that hold a task's worth of rows, and that never part a family.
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
  const int workers = workers_for(live_rows() * cost_per_row, threads_);
  parallel_for(std::ssize(bounds) - 1, workers, [&](Index task, int worker) {
    for (Index node = bounds[task]; node < bounds[task + 1]; ++node) work(node, worker);
  });
}

void Frontier::tally(double* values) {
  require(stage_ == Stage::routed && !nodes_.empty(), "tally follows a routing that split a node");
  for_each_node(2, [&](Index node, int worker) {
    criterion_->tally(nodes_[node], rows_.data(), values + node * width(), workspaces_[worker].scratch);
  });
  stage_ = Stage::tallied;
}

void Frontier::bound(std::span<const double> lowest, std::span<const double> highest) {
  require(lowest.size() == nodes_.size() && highest.size() == nodes_.size(), "each node needs its bounds");
  for (std::size_t node = 0; node < nodes_.size(); ++node) {
    nodes_[node].lowest = lowest[node];
    nodes_[node].highest = highest[node];
  }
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

void Frontier::select_rows(Index column) {
  if (std::ssize(rows_) == table_rows_) return;
  auto selected = std::make_shared<RowVector<Entry>>(rows_.size() + 1);
  select(*columns_[column].entries, destination_.data(), selected->data());
  columns_[column].entries = std::move(selected);
}

void Frontier::hand_down(Index column, Index first_child, int worker) {
  const Node &left = nodes_[first_child], &right = nodes_[first_child + 1];
  std::shared_ptr<RowVector<Entry>>& entries = columns_[column].entries;
  // Other trees will read the table's own entries. Only the root's one family can still point to those.
  if (depth_ == 1 && entries.use_count() > 1) entries = std::make_shared<RowVector<Entry>>(*entries);
  Entry* const spare = room_for(workspaces_[worker].arranged, right.size() + partition_slack);
  partition({entries->data() + left.begin, entries->data() + right.end}, destination_.data(), left.end,
            spare);
}

void Frontier::scan(std::span<const Index> open, double* scores) {
  require(stage_ == Stage::tallied, "scan follows tally");
  std::vector<Index> places(nodes_.size(), -1);
  for (Index place = 0; place < std::ssize(open); ++place) {
    require(open[place] >= 0 && open[place] < std::ssize(nodes_), "no such node");
    places[open[place]] = place;
  }
  std::fill_n(scores, column_count() * std::ssize(open), -infinity);
  for (Index node = 0; node < std::ssize(nodes_); ++node) {
    if (places[node] < 0) std::fill_n(&varies(node, 0), column_count(), false);
  }

  stage_ = Stage::failed;  // unless it gets to the end
  const std::vector<Tile> tiles = open.empty() ? std::vector<Tile>() : make_tiles();
  const int workers = workers_for(live_rows() * column_count(), threads_);
  parallel_for(std::ssize(tiles), workers, [&](Index task, int worker) {
    const Tile& tile = tiles[task];
    for (Index column = tile.first_column; column < tile.last_column; ++column) {
      if (depth_ == 0) select_rows(column);
      for (Index node = tile.first_node; node < tile.last_node; ++node) {
        const bool starts_family = depth_ > 0 && node % 2 == 0;
        if (starts_family && (varies(node, column) || varies(node + 1, column)))
          hand_down(column, node, worker);
        if (!varies(node, column)) continue;
        const Search here = search(column, node, worker);
        if (here.is_constant()) {
          varies(node, column) = false;
        } else {
          scores[column * std::ssize(open) + places[node]] = here.score();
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
  for_each_node(2, [&](Index node, int worker) {
    const Index column = features[node];
    if (column == no_feature) return;
    require(column >= 0 && column < column_count() && varies(node, column), "that column can't split");
    found[node] = search(column, node, worker).describe(scores[node]);
  });
  Splits splits;
  for (std::size_t node = 0; node < nodes_.size(); ++node) {
    const Split& split = found[node];
    gains[node] = split.gain;
    splits.child_count.push_back(features[node] == no_feature ? 0 : 2);
    splits.feature.push_back(static_cast<std::int32_t>(features[node]));
    splits.threshold.push_back(split.threshold);
    splits.gap_branch.push_back(split.gap_branch);
    splits.level_count.push_back(static_cast<std::int32_t>(split.level_codes.size()));
    splits.level_codes.insert(splits.level_codes.end(), split.level_codes.begin(), split.level_codes.end());
    splits.level_branches.insert(splits.level_branches.end(), split.level_branches.begin(),
                                 split.level_branches.end());
  }
  return splits;
}

// Gives each row its new slot, in the same order as before within each child.
void Frontier::route_node(const Splits& splits, Index node, Node& left, Node& right, int worker) {
  const Index begin = nodes_[node].begin, end = nodes_[node].end, column = splits.feature[node];
  require(varies(node, column), "that column can't split");
  const Index on_right = search(column, node, worker).mark_branches(splits, node, destination_.data());
  require(on_right > 0 && on_right < end - begin, "a split left a branch empty");
  left = {.begin = begin, .end = end - on_right};
  right = {.begin = end - on_right, .end = end};

  std::int32_t* const waiting = room_for(workspaces_[worker].scratch.order, on_right + 1);
  Index next_left = begin, waiting_count = 0;
  for (Index slot = begin; slot < end; ++slot) {
    const Index branch = destination_[slot];
    destination_[slot] = make_entry(next_left + branch * (right.begin + waiting_count - next_left), false);
    rows_[next_left] = waiting[waiting_count] = rows_[slot];
    next_left += 1 - branch;
    waiting_count += branch;
  }
  std::copy_n(waiting, on_right, &rows_[right.begin]);
}

void Frontier::route(Splits splits) {
  require(stage_ == Stage::scanned, "route follows scan");
  splits.check(column_count());
  require(splits.size() == std::ssize(nodes_), "each node needs a split or a leaf");
  std::vector<Index> first_child(nodes_.size());
  Index child_count = 0;
  for (Index node = 0; node < splits.size(); ++node) {
    require(splits.child_count[node] <= 2, "rows are routed two ways");
    first_child[node] = std::exchange(child_count, child_count + splits.child_count[node]);
  }

  stage_ = Stage::failed;  // unless it gets to the end
  std::vector<Node> children(child_count);
  std::vector<std::uint8_t> inherited(child_count * column_count());
  for_each_node(2, [&](Index node, int worker) {
    if (splits.child_count[node] == 0) return;
    const Index first = first_child[node];
    route_node(splits, node, children[first], children[first + 1], worker);
    for (const Index child : {first, first + 1}) {
      std::copy_n(&varies(node, 0), column_count(), &inherited[child * column_count()]);
    }
  });
  nodes_ = std::move(children);
  varies_ = std::move(inherited);
  ++depth_;
  stage_ = Stage::routed;
}

}  // namespace splitwood
