#include "pruning/error_pruning.hpp"

#include <map>

#include "common/parallel.hpp"

namespace splitwood {

double ErrorBound::operator()(double cases, double errors) const {
  if (cases <= 0) return 0;
  if (errors < 1) {  // the normal approximation fails here, so draw a line from the exact bound for none
    const double with_none = cases * (1 - std::pow(confidence, 1 / cases));
    return errors + with_none + errors * ((*this)(cases, 1) - 1 - with_none);
  }
  if (errors + 0.5 >= cases) return std::max(cases, errors);
  const double rate = (errors + 0.5) / cases, spread = deviate * deviate / cases;
  const double margin = deviate * std::sqrt((rate * (1 - rate) + spread / 4) / cases);
  return cases * (rate + spread / 2 + margin) / (1 + spread);  // Wilson's
}

namespace {

constexpr double rounding = 1e-6;

struct Case {
  std::int32_t row, label;
  double weight;
};
using Cases = std::vector<Case>;

struct ClassCounts {
  std::vector<double> counts;
  Index rows = 0;

  ClassCounts(Index classes, std::span<const Case> cases) : counts(classes), rows(std::ssize(cases)) {
    for (const Case& one : cases) counts[one.label] += one.weight;
  }
  double weight() const { return std::accumulate(counts.begin(), counts.end(), 0.0); }
};

// A node's cases by branch. Categories that the split doesn't list get branches after its own.
struct Division {
  Cases known, missing;
  std::vector<Index> bounds;
  std::vector<double> fractions;
  std::map<double, std::int32_t> new_categories;
  ClassCounts missing_totals{0, {}};

  Index branches() const { return std::ssize(fractions); }
  std::span<const Case> own(Index branch) const {
    return {known.data() + bounds[branch], known.data() + bounds[branch + 1]};
  }

  // Returns `some` cases followed by the missing ones, each with this fraction of its weight.
  Cases with_missing(Cases some, double fraction) const {
    for (const Case& one : missing) some.push_back({one.row, one.label, one.weight * fraction});
    return some;
  }

  Cases cases(Index branch) const {
    return with_missing({own(branch).begin(), own(branch).end()}, fractions[branch]);
  }

  // Returns all the cases, or those that a branch doesn't hold.
  Cases cases_outside(Index branch = -1) const {
    Cases rest = known;
    if (branch >= 0) rest.erase(rest.begin() + bounds[branch], rest.begin() + bounds[branch + 1]);
    return with_missing(std::move(rest), branch >= 0 ? 1 - fractions[branch] : 1);
  }

  // Counts a branch without copying the shared cases, which a split on many categories would do many times.
  ClassCounts totals(Index branch) const {
    ClassCounts result(std::ssize(missing_totals.counts), own(branch));
    for (std::size_t label = 0; label < result.counts.size(); ++label) {
      result.counts[label] += missing_totals.counts[label] * fractions[branch];
    }
    result.rows += missing_totals.rows;
    return result;
  }
};

class Pruner {
 public:
  Pruner(const Splits& splits, std::span<const Column> columns, Index classes, ErrorBound bound)
      : columns_(columns), classes_(classes), bound_(bound) {
    const std::vector<Index> first_child = first_children(splits.child_count);
    for (Index node = 0; node < splits.size(); ++node) {
      nodes_.push_back({splits.at(node), std::vector<Index>(splits.child_count[node])});
      std::iota(nodes_.back().children.begin(), nodes_.back().children.end(), first_child[node]);
    }
  }

  void prune(const Cases& cases) {
    struct Visit {
      Index node;
      Division division;
      Index next_branch = 0;
    };
    std::vector<Visit> stack;
    const auto enter = [&](Index node, const Cases& own) {
      settle(node, ClassCounts(classes_, own));
      if (nodes_[node].children.empty()) return;
      Division division = divide(nodes_[node], own, false);
      add_leaves(node, division);
      stack.push_back({node, std::move(division)});
    };
    enter(0, cases);
    while (!stack.empty()) {
      checkpoint();
      Visit& visit = stack.back();
      if (visit.next_branch < visit.division.branches()) {
        const Index branch = visit.next_branch++, child = nodes_[visit.node].children[branch];
        if (nodes_[child].children.empty()) {
          settle(child, visit.division.totals(branch));
        } else {
          enter(child, visit.division.cases(branch));
        }
        continue;
      }
      Visit done = std::move(visit);
      stack.pop_back();
      if (decide(done.node, done.division)) enter(done.node, done.division.cases_outside());
    }
  }

  PrunedTree result() const {
    PrunedTree tree;
    std::vector<Index> queue{0};
    for (std::size_t place = 0; place < queue.size(); ++place) {
      const Branching& node = nodes_[queue[place]];
      tree.splits.append(node.split);
      tree.rows.push_back(static_cast<std::int32_t>(node.totals.rows));
      tree.counts.insert(tree.counts.end(), node.totals.counts.begin(), node.totals.counts.end());
      queue.insert(queue.end(), node.children.begin(), node.children.end());
    }
    return tree;
  }

 private:
  struct Branching {
    Split split;
    std::vector<Index> children;
    ClassCounts totals{0, {}};
    double estimate = 0;  // of the errors of all its leaves
    bool shares = false;  // whether any of its cases is shared, here or below
  };

  double estimate(const ClassCounts& totals) const {
    return bound_(totals.weight(), totals.weight() - std::ranges::max(totals.counts));
  }

  void settle(Index node, ClassCounts totals) {
    nodes_[node].estimate = estimate(totals);
    nodes_[node].totals = std::move(totals);
  }

  // With `added`, the cases come on top of those that the node's children hold.
  Division divide(const Branching& node, const Cases& cases, bool added) const {
    const Split& split = node.split;
    Division division;
    const Column column = columns_[split.feature];
    std::vector<std::int32_t> branches(cases.size());
    division.bounds.assign(split.child_count + 1, 0);
    for (std::size_t i = 0; i < cases.size(); ++i) {
      const double value = column[cases[i].row];
      if (std::isnan(value)) {
        branches[i] = shared;
        division.missing.push_back(cases[i]);
        continue;
      }
      if (split.keys.empty()) {
        branches[i] = value > split.threshold;
      } else if (const auto key = std::ranges::lower_bound(split.keys, value);
                 key != split.keys.end() && *key == value) {
        branches[i] = split.key_branches[key - split.keys.begin()];
      } else {
        const auto [category, is_new] =
            division.new_categories.try_emplace(value, std::ssize(division.bounds) - 1);
        if (is_new) division.bounds.push_back(0);
        branches[i] = category->second;
      }
      ++division.bounds[branches[i] + 1];
    }
    std::partial_sum(division.bounds.begin(), division.bounds.end(), division.bounds.begin());
    division.known.resize(division.bounds.back());
    division.fractions.assign(division.bounds.size() - 1, 0);
    std::vector<Index> next = division.bounds;
    for (std::size_t i = 0; i < cases.size(); ++i) {
      if (branches[i] == shared) continue;
      division.known[next[branches[i]]++] = cases[i];
      division.fractions[branches[i]] += cases[i].weight;
    }
    for (Index branch = 0; added && branch < split.child_count; ++branch) {
      division.fractions[branch] += nodes_[node.children[branch]].totals.weight();
    }
    const double known_weight = std::accumulate(division.fractions.begin(), division.fractions.end(), 0.0);
    for (double& fraction : division.fractions) {
      require(fraction > 0, "Subtree raising needs the rows that the tree was grown on: a branch got none.");
      fraction /= known_weight;
    }
    division.missing_totals = ClassCounts(classes_, division.missing);
    return division;
  }

  // A raised branch meets categories that its own rows didn't have.
  void add_leaves(Index node, const Division& division) {
    for (const auto& [category, branch] : division.new_categories) {
      Split& split = nodes_[node].split;
      const Index place = std::ranges::lower_bound(split.keys, category) - split.keys.begin();
      split.keys.insert(split.keys.begin() + place, category);
      split.key_branches.insert(split.key_branches.begin() + place, branch);
      ++split.child_count;
      nodes_[node].children.push_back(std::ssize(nodes_));
      nodes_.emplace_back();
    }
  }

  // Returns a subtree's estimate if it were given these cases, or with `added` these as well as its own.
  double estimate_with(Index top, Cases cases, bool added) const {
    double total = 0;
    std::vector<std::pair<Index, Cases>> stack;
    stack.emplace_back(top, std::move(cases));
    while (!stack.empty()) {
      const Branching& node = nodes_[stack.back().first];
      const Division division = divide(node, stack.back().second, added);
      stack.pop_back();
      for (Index branch = 0; branch < division.branches(); ++branch) {
        const Branching* const child =
            branch < std::ssize(node.children) ? &nodes_[node.children[branch]] : nullptr;
        if (added && child && division.own(branch).empty() && division.missing.empty()) {
          total += child->estimate;
        } else if (child && !child->children.empty()) {
          stack.emplace_back(node.children[branch], division.cases(branch));
        } else {
          ClassCounts totals = division.totals(branch);
          for (Index label = 0; added && child && label < classes_; ++label)
            totals.counts[label] += child->totals.counts[label];
          total += estimate(totals);
        }
      }
    }
    return total;
  }

  // Makes the node a leaf, keeps it, or raises its largest branch. Returns true if it must be pruned again.
  bool decide(Index place, const Division& division) {
    Branching& node = nodes_[place];
    double as_tree = 0;
    Index largest_branch = 0;
    node.shares = !division.missing.empty();
    for (Index branch = 0; branch < division.branches(); ++branch) {
      const Branching& child = nodes_[node.children[branch]];
      as_tree += child.estimate;
      node.shares |= child.shares;
      if (child.totals.weight() >= nodes_[node.children[largest_branch]].totals.weight() - rounding)
        largest_branch = branch;
    }
    const Index largest = node.children[largest_branch];
    const double as_leaf = node.estimate, margin = pruning_margin + rounding;
    // A branch's own cases stay where they are unless some are shared, so only the others need sending down.
    // Otherwise a deep tree would cost its depth cubed.
    const bool added = !nodes_[largest].shares;
    const double as_branch =
        nodes_[largest].children.empty()
            ? as_leaf
            : estimate_with(largest, division.cases_outside(added ? largest_branch : -1), added);
    if (as_leaf <= as_tree + margin && as_leaf <= as_branch + margin) {
      node.split = {};
      node.children.clear();
      node.shares = false;
    } else if (as_branch <= as_tree + margin) {
      node = std::move(nodes_[largest]);
      return true;
    } else {
      node.estimate = as_tree;
    }
    return false;
  }

  std::span<const Column> columns_;
  Index classes_;
  ErrorBound bound_;
  std::vector<Branching> nodes_;
};

}  // namespace

PrunedTree prune_and_raise(Splits splits, std::span<const Column> columns, std::span<const std::int32_t> rows,
                           const Targets& targets, ErrorBound bound) {
  std::vector<Kind> kinds;
  for (const Column& column : columns) kinds.push_back(column.kind);
  splits.check(kinds);
  require(splits.size() > 0 && targets.outputs == 1 && targets.classes > 0,
          "raising needs a tree for one class");
  Cases cases;
  for (const std::int32_t row : rows) {
    targets.check(row);
    cases.push_back({row, static_cast<std::int32_t>(targets.values[row]), targets.weight(row)});
  }
  Pruner pruner(splits, columns, targets.classes, bound);
  run_interruptibly([&] { pruner.prune(cases); });
  return pruner.result();
}

}  // namespace splitwood
