// The part of Frontier that follows and scans a sparse table.
//
// Each node lists the columns in which it has a value other than 0, and only those rows' entries. The rows
// that are left out have the node's sums less the listed rows', and are swept as one entry.

#include <atomic>

#include "common/parallel.hpp"
#include "exact/frontier.hpp"
#include "exact/partition.hpp"

namespace splitwood {
namespace {

constexpr Index entries_per_task = 1 << 13;
constexpr Index cost_per_column = 16;  // in entries
// Below this share of a node's weight, the zeros would be lost in the rounding of a difference.
constexpr double lightest_zeros = 1e-4;

}  // namespace

void SparseNode::add(Index column, Index slot, bool starts_run, bool is_negative) {
  if (columns.empty() || columns.back().column != column)
    columns.push_back({std::ssize(entries), static_cast<std::int32_t>(column), 0});
  entries.push_back(make_entry(slot, starts_run));
  columns.back().negatives += is_negative;
}

std::span<const Entry> SparseNode::entries_at(Index place) const {
  const Index end = place + 1 < std::ssize(columns) ? columns[place + 1].first_entry : std::ssize(entries);
  return {entries.data() + columns[place].first_entry, entries.data() + end};
}

Index SparseNode::place_of(Index column) const {
  const auto found = std::ranges::lower_bound(columns, column, {}, &Listed::column);
  require(found != columns.end() && found->column == column, "that column can't split");
  return found - columns.begin();
}

// Only open nodes, those with a place, get entries.
void Frontier::list_root(std::span<const Index> places) {
  SparseNode& root = sparse_nodes_.emplace_back();
  for (Index column = 0; places[0] >= 0 && column < column_count(); ++column) {
    if (!params_.features.empty() && !std::ranges::binary_search(params_.features, column)) continue;
    const SortedColumn& sorted = columns_[column];
    bool is_new = true;
    for (Index place = 0; place < std::ssize(*sorted.entries); ++place) {
      const Entry entry = (*sorted.entries)[place], moved = destination_[slot_of(entry)];
      is_new |= starts_run(entry);
      if (moved != dropped)
        root.add(column, slot_of(moved), std::exchange(is_new, false), place < sorted.negatives);
    }
  }
}

void Frontier::list_children(std::span<const Index> places) {
  std::vector<SparseNode> children(nodes_.size());
  std::atomic<Index> copies = 0;
  parallel_for(std::ssize(families_), threads_for(listed_entries(), threads_), [&](Index task, int) {
    const Family& family = families_[task];
    const SparseNode parent = std::move(sparse_nodes_[family.parent]);
    std::vector<Index> last_runs(family.children), open;
    for (Index branch = 0; branch < family.children; ++branch) {
      if (places[family.first_child + branch] >= 0) open.push_back(branch);
    }
    for (Index place = 0, run = 0; !open.empty() && place < std::ssize(parent.columns); ++place) {
      const auto entries = parent.entries_at(place);
      const SparseNode::Listed listed = parent.columns[place];
      Index shared_entries = 0;
      for (Index position = 0; position < std::ssize(entries); ++position) {
        run += starts_run(entries[position]);
        const auto put = [&](Index branch, Index slot) {
          children[family.first_child + branch].add(
              listed.column, slot, std::exchange(last_runs[branch], run) != run, position < listed.negatives);
        };
        const Index slot = slot_of(entries[position]), branch = branches_[slot],
                    moved = slot_of(destination_[slot]);
        if (branch == shared) {
          for (const Index each : open)
            put(each, nodes_[family.first_child + each].end - family.shared_rows + moved);
          ++shared_entries;
        } else if (places[family.first_child + branch] >= 0) {
          put(branch, moved);
        }
      }
      if (shared_entries > 0) limit_copies(copies += shared_entries * std::ssize(open), most_added_entries);
    }
  });
  sparse_nodes_ = std::move(children);
}

Index Frontier::listed_entries() const {
  Index entries = 0;
  for (const SparseNode& node : sparse_nodes_) entries += std::ssize(node.entries);
  return entries;
}

// Adds up the target sums of the node's rows that aren't listed, and leaves their entries in `reordered`.
void Frontier::add_up_others(Index node, std::span<const Entry> listed, double* sums,
                             Workspace& space) const {
  const Node& own = nodes_[node];
  space.reordered.resize(own.size());
  for (Index slot = own.begin; slot < own.end; ++slot)
    space.reordered[slot - own.begin] = make_entry(slot, false);
  for (const Entry entry : listed) space.reordered[slot_of(entry) - own.begin] = dropped;
  std::erase(space.reordered, dropped);
  std::fill_n(sums, scanner_->sum_count(), 0.0);
  scanner_->add_target_sums(space.reordered, sums);
}

ColumnSearch Frontier::search_listed(Index node, Index place, int thread) {
  const SparseNode& own = sparse_nodes_[node];
  const auto listed = own.entries_at(place);
  ColumnSearch search = search_among(listed, own.columns[place].column, node, thread);
  if (std::ssize(listed) == nodes_[node].size()) return search;

  Workspace& space = workspaces_[thread];
  space.zero_sums.assign(own.sums.size(), 0);
  double weight = nodes_[node].weight - search.weight_of(listed);
  if (weight < lightest_zeros * nodes_[node].weight) {
    add_up_others(node, listed, space.zero_sums.data(), space);
    weight = search.weight_of(space.reordered);
  } else {
    scanner_->add_target_sums(listed, space.zero_sums.data());
    std::ranges::transform(own.sums, space.zero_sums, space.zero_sums.begin(), std::minus());
  }
  search.zeros = {nodes_[node].size() - std::ssize(listed), weight, space.zero_sums.data()};
  space.with_zeros.assign(listed.begin(), listed.end());
  space.with_zeros.insert(space.with_zeros.begin() + own.columns[place].negatives,
                          make_entry(Zeros::slot, true));
  search.entries = space.with_zeros;
  return search;
}

SparseScores Frontier::scan_sparse(std::span<const Index> open, Index statistics) {
  require(is_sparse_ && stage_ == Stage::summarised, "a sparse table's scan follows summarise");
  const std::vector<Index> places = places_of(open, statistics);
  stage_ = Stage::failed;  // unless it gets to the end
  depth_ == 0 ? list_root(places) : list_children(places);

  struct Task {
    Index node, begin, end, first_result;
  };
  std::vector<Task> tasks;
  SparseScores found{{0}, {}, {}};
  for (const Index node : open) {
    SparseNode& own = sparse_nodes_[node];
    own.sums.resize(scanner_->sum_count());
    add_up_others(node, {}, own.sums.data(), workspaces_[0]);
    for (Index place = 0, cost = 0; statistics > 0 && place < std::ssize(own.columns); ++place) {
      if (place == 0 || cost >= entries_per_task) {
        tasks.push_back({node, place, place, found.starts.back()});
        cost = 0;
      }
      cost += cost_per_column + std::ssize(own.entries_at(place));
      ++tasks.back().end;
      found.columns.push_back(own.columns[place].column);
    }
    found.starts.push_back(std::ssize(found.columns));
  }
  const Index pairs = std::ssize(found.columns);
  found.results.assign(statistics * pairs, -infinity);
  parallel_for(std::ssize(tasks), threads_for(listed_entries() + cost_per_column * pairs, threads_),
               [&](Index task, int thread) {
                 const auto [node, begin, end, first_result] = tasks[task];
                 for (Index place = begin; place < end; ++place) {
                   const ColumnSearch search = search_listed(node, place, thread);
                   if (!search.is_constant())
                     search.write_statistics(statistics, &found.results[first_result + place], pairs);
                 }
               });
  stage_ = Stage::scanned;
  return found;
}

}  // namespace splitwood
