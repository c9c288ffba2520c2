// The one loop that grows a two-way tree from histograms, for single trees, forests and boosting. A builder
// says how to search and split a batch of nodes, and a growth policy says which nodes come next.
#pragma once

#include <queue>

#include "tree/splits.hpp"

namespace splitwood {

// A builder's node type derives from this, and adds what it knows of the node's rows.
template <class Derived>
struct TreeNode {
  Index depth = 0;
  std::uint64_t seed = 0;
  Index tie_rank = 0;  // of two equal scores, best-first growth takes the lower rank first
  Split split = {};    // the best that was found, if any
  double score = 0;
  Derived *parent = nullptr, *children[2] = {};
  bool is_split = false;  // false at a leaf, even if its children were made on speculation
};

// Searches the newest nodes first, since their rows are still in the cache, and splits every one that it can.
struct DepthFirst {
  Index most_per_batch = 1;

  Index nodes_to_search(Index waiting) const { return std::min(waiting, most_per_batch); }
  bool is_full() const { return false; }

  template <class Node>
  void choose(std::span<Node* const> searched, std::vector<Node*>& batch) const {
    for (Node* node : searched) {
      if ((node->is_split = node->split.child_count > 0)) batch.push_back(node);
    }
  }
};

// Best-first growth. A batch of more than one is speculation, which keeps threads busy and spares a cluster
// round trips. A split is kept once one-at-a-time growth would have made it, so batches don't change the
// tree.
template <class Node>
class BestFirst {
 public:
  // At most `spare_splits` are applied and not kept.
  BestFirst(Node& root, Index max_leaves, Index most_per_batch, Index spare_splits = most_rows)
      : splits_left_(max_leaves - 1), most_per_batch_(most_per_batch), spare_splits_(spare_splits) {
    leaves_.push(&root);
  }

  Index nodes_to_search(Index waiting) const { return waiting; }
  bool is_full() const { return splits_left_ == 0; }

  void choose(std::span<Node* const> searched, std::vector<Node*>& batch) {
    for (Node* node : searched) offer(unapplied_, node);
    while (!is_full() && !leaves_.empty() && leaves_.top()->split.child_count > 0) {
      Node* const best = leaves_.top();
      if (!best->children[0]) {
        batch.push_back(best);
        // The last split needs no search of its children, so it is kept at once.
        return splits_left_ == 1 ? keep(*best) : speculate(batch);
      }
      leaves_.pop();
      keep(*best);
      for (Node* child : best->children) offer(leaves_, child);
    }
  }

 private:
  struct ComesLater {
    bool operator()(const Node* a, const Node* b) const {
      return a->score != b->score ? a->score < b->score : a->tie_rank > b->tie_rank;
    }
  };
  using Queue = std::priority_queue<Node*, std::vector<Node*>, ComesLater>;

  static void offer(Queue& queue, Node* node) {
    if (node->split.child_count > 0) queue.push(node);
  }
  void keep(Node& node) {
    node.is_split = true;
    --splits_left_;
    ++spare_splits_;
  }
  // Adds up to the better half of the other leaves to a batch that holds the best one.
  void speculate(std::vector<Node*>& batch) {
    const Index half = std::max(splits_left_ / 2, std::min<Index>(splits_left_, 2));
    const Index size = std::min({(std::ssize(unapplied_) + 1) / 2, half, most_per_batch_, spare_splits_ + 1});
    for (; std::ssize(batch) < size && !unapplied_.empty(); unapplied_.pop()) {
      Node* const node = unapplied_.top();
      if (!node->children[0] && node != batch[0]) batch.push_back(node);
    }
    spare_splits_ -= std::ssize(batch);
  }

  Index splits_left_, most_per_batch_, spare_splits_;
  Queue leaves_;     // those under the splits that are kept
  Queue unapplied_;  // the nodes whose splits are found but not yet applied
};

// search(nodes) finds their splits. apply_split(nodes, waiting) makes their children, and adds those that are
// to be searched to `waiting`. Returns the nodes that were still waiting when the tree was full.
template <class Node>
std::vector<Node*> grow_tree(Node& root, auto&& policy, auto search, auto apply_split) {
  std::vector<Node*> waiting{&root}, batch;
  do {
    const auto newest = std::span<Node* const>(waiting).last(policy.nodes_to_search(std::ssize(waiting)));
    search(newest);
    batch.clear();
    policy.choose(newest, batch);
    waiting.resize(waiting.size() - newest.size());
    if (!batch.empty()) apply_split(std::span<Node* const>(batch), waiting);
  } while (!policy.is_full() && !(waiting.empty() && batch.empty()));
  return waiting;
}

// Calls append(node, its split or none) for each node of the finished tree, in level order.
template <class Node>
void for_each_node(const Node& root, std::size_t most_nodes, auto append) {
  const Split leaf;
  std::vector<const Node*> order{&root};
  order.reserve(most_nodes);
  for (std::size_t place = 0; place < order.size(); ++place) {
    const Node& node = *order[place];
    if (node.is_split) order.insert(order.end(), node.children, node.children + 2);
    append(node, node.is_split ? node.split : leaf);
  }
}

}  // namespace splitwood
