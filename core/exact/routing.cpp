// The half of Frontier that moves rows to their children, and the columns' entries after them.

#include "common/parallel.hpp"
#include "exact/frontier.hpp"
#include "exact/partition.hpp"

namespace splitwood {

void Frontier::mark_branches(const Splits& splits, const Surrogates& surrogates, Index node, int thread) {
  const std::int32_t missing_branch = splits.missing_branch[node];
  search(splits.feature[node], node, thread)
      .mark_branches(splits, node, surrogates.empty() ? missing_branch : not_seen, branches_.data());
  if (surrogates.empty()) return;
  for (Index slot = nodes_[node].begin; slot < nodes_[node].end; ++slot) {
    if (branches_[slot] >= 0) continue;
    const std::int32_t answer =
        surrogates.branch(node, [&](Index other) { return columns_[other].values[rows_[slot]]; });
    branches_[slot] = answer >= 0 ? answer : missing_branch;
  }
}

// Gives each row its new slot, in the same order as before within each child.
void Frontier::route_in_two(Index node, Node& left, Node& right, int thread) {
  const Index begin = nodes_[node].begin, end = nodes_[node].end;
  const Index on_right = std::count(branches_.begin() + begin, branches_.begin() + end, 1);
  require(on_right > 0 && on_right < end - begin, "a split left a branch empty");
  left = {.begin = begin, .end = end - on_right, .first_entry = nodes_[node].first_entry};
  right = {.begin = left.end, .end = end, .first_entry = left.first_entry + left.size()};

  std::int32_t *const rows = &rows_[begin], *const spare =
                                                ensure_size(workspaces_[thread].scratch.order, on_right + 1);
  partition_rows(rows, end - begin, rows, spare, [&](Index place, Index on_left) {
    const Index branch = branches_[begin + place] == 1, next_left = begin + on_left;
    destination_[begin + place] =
        make_entry(next_left + branch * (right.begin + place - on_left - next_left), false);
    return branch;
  });
  std::copy_n(spare, on_right, &rows_[right.begin]);
}

void Frontier::route_multiway(const Splits& splits, std::span<const Index> first_child,
                              std::vector<Node>& children) {
  // Each child's `end` and `weight` first count its own rows, without the shared ones.
  std::vector<Index> shared_rows(nodes_.size());
  for_each_node(1, [&](Index node, int) {
    for (Index slot = nodes_[node].begin; splits.child_count[node] > 0 && slot < nodes_[node].end; ++slot) {
      require(branches_[slot] != not_seen, "a row has no branch");
      if (branches_[slot] == shared) {
        ++shared_rows[node];
        continue;
      }
      Node& child = children[first_child[node] + branches_[slot]];
      ++child.end;
      child.weight += scanner_->weight(slot);
    }
  });
  Index slots = 0;
  for (Index node = 0; node < splits.size(); ++node) {
    if (splits.child_count[node] == 0) continue;
    families_.push_back({node, nodes_[node].first_entry, nodes_[node].size(), first_child[node],
                         splits.child_count[node], shared_rows[node]});
    for (Node& child : std::span(children).subspan(first_child[node], splits.child_count[node])) {
      require(child.end > 0, "a split left a branch empty");
      child.begin = slots;
      child.end = slots += child.end + shared_rows[node];
    }
  }
  limit_copies(slots, std::min(table_rows_ + most_added_slots, most_rows));
  const bool shares = !fractions_.empty() || std::ranges::any_of(shared_rows, std::identity());
  require(!shares || scanner_->weighted(), "sharing rows needs weights");

  std::vector<std::int32_t> rows(slots);
  std::vector<double> fractions(shares ? slots : 0);
  for_each_node(2, [&](Index node, int thread) {
    const std::span family = std::span(children).subspan(first_child[node], splits.child_count[node]);
    std::int32_t* const filled = ensure_size(workspaces_[thread].scratch.order, std::ssize(family));
    std::fill_n(filled, family.size(), 0);
    double known_weight = 0;
    for (const Node& child : family) known_weight += child.weight;
    for (Index slot = nodes_[node].begin, place = 0; !family.empty() && slot < nodes_[node].end; ++slot) {
      const auto put = [&](Index moved, double fraction) {
        rows[moved] = rows_[slot];
        if (shares) fractions[moved] = (fractions_.empty() ? 1 : fractions_[slot]) * fraction;
      };
      if (const std::int32_t branch = branches_[slot]; branch != shared) {
        const Index moved = family[branch].begin + filled[branch]++;
        destination_[slot] = make_entry(moved, false);
        put(moved, 1);
        continue;
      }
      for (const Node& child : family)
        put(child.end - shared_rows[node] + place, child.weight / known_weight);
      destination_[slot] = make_entry(place++, false);
    }
  });
  rows_ = std::move(rows);
  fractions_ = std::move(fractions);
  reserve_slots(slots);
}

void Frontier::route(Splits splits, Surrogates surrogates) {
  check(splits);
  surrogates.check(splits, kinds_);
  std::vector<Index> first_child(nodes_.size());
  Index child_count = 0;
  bool in_two = fractions_.empty() && !is_sparse_;
  for (Index node = 0; node < splits.size(); ++node) {
    require(splits.child_count[node] <= nodes_[node].size(), "a split left a branch empty");
    first_child[node] = std::exchange(child_count, child_count + splits.child_count[node]);
    const bool may_share = splits.missing_branch[node] == shared && splits.child_count[node] > 0 &&
                           columns_[splits.feature[node]].has_missing;
    in_two = in_two && splits.child_count[node] <= 2 && !may_share;
  }

  stage_ = Stage::failed;  // unless it gets to the end
  families_.clear();
  ensure_size(branches_, std::ssize(rows_));
  ensure_size(destination_, std::ssize(rows_));
  std::vector<Node> children(child_count);
  std::vector<std::uint8_t> inherited(is_sparse_ ? 0 : child_count * column_count());
  for_each_node(2, [&](Index node, int thread) {
    if (splits.child_count[node] == 0) return;
    const Index first = first_child[node];
    mark_branches(splits, surrogates, node, thread);
    if (in_two) route_in_two(node, children[first], children[first + 1], thread);
    for (Index child = first; !is_sparse_ && child < first + splits.child_count[node]; ++child) {
      std::copy_n(&varies(node, 0), column_count(), &inherited[child * column_count()]);
    }
  });
  if (!in_two) route_multiway(splits, first_child, children);
  nodes_ = std::move(children);
  varies_ = std::move(inherited);
  ++depth_;
  stage_ = Stage::routed;
}

void Frontier::select_rows(Index column) {
  if (std::ssize(rows_) == table_rows_) return;
  auto selected = std::make_shared<RowVector<Entry>>(rows_.size() + 1);
  select(*columns_[column].entries, destination_.data(), selected->data());
  columns_[column].entries = std::move(selected);
}

void Frontier::partition_in_two(Index column, Index first_child, int thread) {
  const Node &left = nodes_[first_child], &right = nodes_[first_child + 1];
  std::shared_ptr<RowVector<Entry>>& entries = columns_[column].entries;
  // Other trees will read the table's own entries. Only the root's children can still point to those.
  if (depth_ == 1 && entries.use_count() > 1) entries = std::make_shared<RowVector<Entry>>(*entries);
  Entry* const spare = ensure_size(workspaces_[thread].reordered, right.size() + partition_slack);
  partition(std::span(*entries).subspan(left.first_entry, left.size() + right.size()), destination_.data(),
            left.end, spare);
}

// Only open nodes, those with a place, get entries. Most children of a split on many categories aren't open.
void Frontier::partition_multiway(std::span<const Index> places) {
  Index total = 0;
  for (Index node = 0; node < std::ssize(nodes_); ++node) {
    if (places[node] >= 0) nodes_[node].first_entry = std::exchange(total, total + nodes_[node].size());
  }
  limit_copies((total - table_rows_) * column_count(), most_added_entries);

  parallel_for(column_count(), threads_for(live_rows() * column_count(), threads_), [&](Index column, int) {
    struct ChildCursor {
      Entry* next = nullptr;  // null for a child that gets no entries
      Index last_run = 0, first_shared = 0;
    };
    auto partitioned = std::make_shared<RowVector<Entry>>(total);
    std::vector<ChildCursor> cursors;
    std::vector<ChildCursor*> open;
    for (const Family& family : families_) {
      cursors.assign(family.children, {});
      open.clear();
      for (Index branch = 0; branch < family.children; ++branch) {
        const Node& child = nodes_[family.first_child + branch];
        if (!varies(family.first_child + branch, column)) continue;
        cursors[branch] = {partitioned->data() + child.first_entry, 0, child.end - family.shared_rows};
        open.push_back(&cursors[branch]);
      }
      if (open.empty()) continue;
      Index run = 0;
      const auto put = [&run](ChildCursor& cursor, Index slot) {
        *cursor.next++ = make_entry(slot, std::exchange(cursor.last_run, run) != run);
      };
      for (const Entry entry :
           std::span(*columns_[column].entries).subspan(family.first_entry, family.size)) {
        run += starts_run(entry);
        const Index branch = branches_[slot_of(entry)], moved = slot_of(destination_[slot_of(entry)]);
        if (branch == shared) {
          for (ChildCursor* cursor : open) put(*cursor, cursor->first_shared + moved);
        } else if (cursors[branch].next) {
          put(cursors[branch], moved);
        }
      }
    }
    columns_[column].entries = std::move(partitioned);
  });
}

}  // namespace splitwood
