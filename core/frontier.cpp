#include "frontier.hpp"

#include <algorithm>
#include <cmath>

#include "parallel.hpp"
#include "partition.hpp"

namespace splitwood {
namespace {

constexpr Index rows_per_task = 4096;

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
      varies_(columns_.size(), {true}),
      rules_(std::move(rules)),
      table_rows_(table.rows),
      capacity_(std::ssize(rows)),
      threads_(workers_for(8 * capacity_ * column_count(), threads)),
      nodes_{{.end = capacity_}},
      rows_(std::move(rows)),
      next_rows_(capacity_),
      destination_(table_rows_, dropped),
      workspaces_(threads_),
      spares_(threads_) {
  check_rows(rows_, table_rows_, targets);
  require(!columns_.empty(), "the sorted table is empty or was given away");
  require(rules_.min_leaf_rows >= 1, "a leaf needs at least one row");
  require(rules_.directions.empty() || rules_.directions.size() == columns_.size(),
          "there must be one direction per column");
  criterion_ = make_criterion(criterion, targets, capacity_);
  if (!criterion_->weighted()) {
    const double rows_needed = std::min(std::ceil(rules_.min_leaf_weight), static_cast<double>(capacity_));
    if (rows_needed > static_cast<double>(rules_.min_leaf_rows)) {
      rules_.min_leaf_rows = static_cast<Index>(rows_needed);
    }
  }
  for (Index slot = 0; slot < capacity_; ++slot) destination_[rows_[slot]] = make_entry(slot, false);
}

Search Frontier::search(Index column, Index node, int worker) {
  const int direction = rules_.directions.empty() ? 0 : rules_.directions[column];
  const std::uint64_t seed = rules_.random_cuts ? mix(mix(mix(rules_.seed, depth_), node), column) : 0;
  return {*criterion_, rules_, columns_[column],   nodes_[node], rows_.data(),
          direction,   seed,   workspaces_[worker]};
}

void Frontier::for_each_node(Index cost_per_row, const std::function<void(Index, int)>& work) {
  if (nodes_.empty()) return;
  std::vector<Index> firsts{0};
  for (Index node = 1; node < std::ssize(nodes_); ++node) {
    if (nodes_[node].begin - nodes_[firsts.back()].begin >= rows_per_task) firsts.push_back(node);
  }
  firsts.push_back(std::ssize(nodes_));
  const int workers = workers_for(nodes_.back().end * cost_per_row, threads_);
  parallel_for(std::ssize(firsts) - 1, workers, [&](Index task, int worker) {
    for (Index node = firsts[task]; node < firsts[task + 1]; ++node) work(node, worker);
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

// Brings a column up to date with the last routing, or with the choice of rows.
void Frontier::hand_down(Index column, std::shared_ptr<Entry[]>& spare) {
  if (depth_ == 0 && capacity_ == table_rows_) return;
  std::shared_ptr<Entry[]>& entries = columns_[column].entries;
  if (!spare) spare.reset(new Entry[capacity_ + 1]);
  if (depth_ == 0) {
    select({entries.get(), entries.get() + table_rows_}, destination_.data(), spare.get());
  } else {
    std::vector<std::uint8_t> varies(nodes_.size());
    for (std::size_t i = 0; i < parents_.size(); ++i) {
      const Parent& parent = parents_[i];
      if (!varies_[column][parent.node]) continue;
      varies[2 * i] = varies[2 * i + 1] = true;
      partition({entries.get() + parent.begin, entries.get() + parent.end}, destination_.data(),
                nodes_[2 * i].begin, nodes_[2 * i].end, spare.get());
    }
    varies_[column] = std::move(varies);
  }
  std::swap(entries, spare);
  if (spare.use_count() > 1) spare.reset();  // the table's own, which other trees will read
}

void Frontier::scan(std::span<const Index> open, double* scores) {
  require(stage_ == Stage::tallied, "scan follows tally");
  for (const Index node : open) require(node >= 0 && node < std::ssize(nodes_), "no such node");
  if (open.empty()) {
    stage_ = Stage::finished;
    return;
  }
  stage_ = Stage::failed;
  const int workers = workers_for(nodes_.back().end * column_count(), threads_);
  parallel_for(column_count(), workers, [&](Index column, int worker) {
    hand_down(column, spares_[worker]);
    const Entry* const entries = columns_[column].entries.get();
    double* score = scores + column * std::ssize(open);
    for (const Index node : open) {
      std::uint8_t& varies = varies_[column][node];
      varies =
          varies && std::any_of(entries + nodes_[node].begin + 1, entries + nodes_[node].end, starts_run);
      *score++ = varies ? search(column, node, worker).score() : -infinity;
    }
  });
  stage_ = Stage::scanned;
}

Splits Frontier::describe(std::span<const Index> features, std::span<const double> scores, double* gains) {
  require(stage_ == Stage::scanned || stage_ == Stage::finished, "describe follows scan");
  require(features.size() == nodes_.size() && scores.size() == nodes_.size(), "each node needs a choice");
  std::vector<Split> found(nodes_.size());
  for_each_node(2, [&](Index node, int worker) {
    const Index column = features[node];
    if (column == no_feature) return;
    require(stage_ == Stage::scanned && column >= 0 && column < column_count() && varies_[column][node],
            "that column can't split");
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

void Frontier::route(Splits splits) {
  require(stage_ == Stage::scanned, "route follows scan");
  splits.check(column_count());
  require(splits.size() == std::ssize(nodes_), "each node needs a split or a leaf");
  stage_ = Stage::failed;
  parents_.clear();
  std::vector<Node> children;
  std::vector<Index> first_child(nodes_.size());
  children.reserve(2 * (splits.size() - std::ranges::count(splits.child_count, 0)));
  for (Index node = 0, slots = 0; node < splits.size(); ++node) {
    if (splits.child_count[node] == 0) continue;
    require(splits.child_count[node] == 2, "rows are routed two ways");
    parents_.push_back({node, nodes_[node].begin, nodes_[node].end});
    first_child[node] = std::ssize(children);
    children.push_back({.begin = slots});
    children.push_back({.end = slots += nodes_[node].size()});
  }

  for_each_node(3, [&](Index node, int) {
    if (splits.child_count[node] == 0) return;
    const Column values = columns_[splits.feature[node]].values;
    const Index begin = nodes_[node].begin, end = nodes_[node].end;
    Index on_right = 0;
    for (Index slot = begin; slot < end; ++slot) {
      on_right += destination_[slot] = splits.branch(node, values[rows_[slot]]) == 1;
    }
    require(on_right > 0 && on_right < end - begin, "a split left a branch empty");
    Node &left = children[first_child[node]], &right = children[first_child[node] + 1];
    left.end = right.begin = right.end - on_right;
    Index next_left = left.begin, next_right = right.begin;
    for (Index slot = begin; slot < end; ++slot) {
      const Index branch = destination_[slot];
      const Index moved = next_left + branch * (next_right - next_left);
      next_left += 1 - branch;
      next_right += branch;
      destination_[slot] = make_entry(moved, false);
      next_rows_[moved] = rows_[slot];
    }
  });
  nodes_ = std::move(children);
  std::swap(rows_, next_rows_);
  ++depth_;
  stage_ = Stage::routed;
}

}  // namespace splitwood
