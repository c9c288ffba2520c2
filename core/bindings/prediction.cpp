// The bindings of prediction.
#include "bindings/conversions.hpp"
#include "predict/arithmetic.hpp"
#include "predict/compact.hpp"
#include "predict/neighbours.hpp"
#include "predict/tree_predictor.hpp"

namespace splitwood {
namespace {

void create_predictor(TreePredictor* self, nb::handle splits, nb::handle surrogates,
                      const Integers& heaviest_branch, const Doubles& weights, bool stops,
                      const std::vector<Kind>& kinds) {
  new (self) TreePredictor(read_splits(splits), read_surrogates(surrogates), copy(heaviest_branch),
                           copy(weights), stops, kinds);
}

Result<std::int64_t> find_leaves(const TreePredictor& self, nb::handle table, Index rows, int threads,
                                 const std::optional<Integers>& chosen) {
  const HeldColumns columns(table, rows, self.features());
  if (chosen) check_within(*chosen, rows);
  const Index count = chosen ? std::ssize(*chosen) : rows;
  auto leaves = allocate<std::int64_t>(count);
  without_gil([&] {
    self.find_leaves(columns.views, chosen ? chosen->data() : nullptr, count, threads, leaves.data());
  });
  return leaves;
}

nb::tuple find_permuted_leaves(const TreePredictor& self, nb::handle table, Index rows,
                               const Integers& chosen, const Integers& donors) {
  const HeldColumns columns(table, rows, self.features());
  check_within(chosen, rows);
  check_within(donors, rows);
  auto found = without_gil([&] { return self.find_permuted_leaves(columns.views, chosen, donors); });
  return nb::make_tuple(release(found.places), release(found.features), release(found.leaves));
}

nb::tuple find_shares(const TreePredictor& self, nb::handle table, Index begin, Index rows, Index enough) {
  const HeldColumns columns(table, rows, self.features());
  auto found = without_gil([&] { return self.find_shares(columns.views, begin, rows, enough); });
  return nb::make_tuple(release(found.rows), release(found.nodes), release(found.fractions));
}

// Returns the first items, and drops them.
template <class Item>
std::span<const Item> take(std::span<const Item>& items, Index count) {
  require(count >= 0 && count <= std::ssize(items), "the trees' arrays differ in length");
  return std::exchange(items, items.subspan(count)).first(count);
}

// Adds a TreeBatch. One tree at a time is copied, so that it stays in cache.
bool add_batch(Held<CompactTrees>& held, nb::handle batch) {
  const auto leaf_values = nb::cast<Input<const double, nb::c_contig>>(batch.attr("leaf_values"));
  held.owners.emplace_back(leaf_values);
  const auto node_counts = nb::cast<Integers>(batch.attr("node_counts"));
  const auto node_weights = nb::cast<Doubles>(batch.attr("node_weights"));
  std::span<const double> weights = node_weights, values = leaf_values;
  Splits tree;
  std::vector<std::function<void(Index)>> node_readers, key_readers;
  for_each_field(tree, [&]<class Item>(const char* name, std::vector<Item>& field) {
    const auto array = nb::cast<Vector<Item>>(batch.attr("splits").attr(name));
    const bool is_by_key = name == std::string_view("keys") || name == std::string_view("key_branches");
    (is_by_key ? key_readers : node_readers)
        .push_back([&field, array, rest = std::span<const Item>(array)](Index count) mutable {
          const auto own = take(rest, count);
          field.assign(own.begin(), own.end());
        });
  });
  return without_gil([&] {
    for (const Index nodes : node_counts) {
      for (const auto& read : node_readers) read(nodes);
      const Index keys = std::accumulate(tree.key_count.begin(), tree.key_count.end(), Index{0});
      for (const auto& read : key_readers) read(keys);
      if (!held.kernel.add(tree, take(weights, nodes), values)) return false;
      take(values, (nodes / 2 + 1) * held.kernel.width());
    }
    return true;
  });
}

std::optional<Held<CompactTrees>> make_compact(nb::iterable batches, Index nodes, Index width,
                                               const std::vector<Kind>& kinds,
                                               const std::vector<Index>& categories) {
  require(width > 0, "a leaf needs a value");
  if (nodes > most_rows) return {};
  Held<CompactTrees> held{{}, {kinds, categories, width, nodes}};
  for (const nb::handle batch : batches) {
    if (!add_batch(held, batch)) return {};
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
  return held.kernel.finish() ? std::optional(std::move(held)) : std::nullopt;
}

Result<double> sum_values(const Held<CompactTrees>& self, nb::handle table, Index rows, int threads,
                          const Doubles& start) {
  const HeldColumns columns(table, rows, self.kernel.features());
  const Index width = std::ssize(start);
  require(width == self.kernel.width(), "each sum needs its start");
  auto sums = allocate<double>(rows, width);
  without_gil([&] {
    for (Index row = 0; row < rows; ++row) std::copy_n(start.data(), width, sums.data() + row * width);
    self.kernel.add_values(columns.views, rows, threads, sums.data());
  });
  return sums;
}

Result<double> sum_by_score(const Held<CompactTrees>& self, nb::handle table, Index rows, int threads,
                            const Doubles& start, const Integers& scores) {
  const HeldColumns columns(table, rows, self.kernel.features());
  const Index width = std::ssize(start);
  require(std::ranges::all_of(scores, [=](Index score) { return score >= 0 && score < width; }),
          "each sum needs its start");
  auto sums = allocate<double>(width, rows);
  without_gil([&] {
    for (Index score = 0; score < width; ++score)
      std::fill_n(sums.data() + score * rows, rows, start.data()[score]);
    self.kernel.add_to_scores(columns.views, rows, threads, scores, sums.data());
  });
  return sums;
}

Result<std::int32_t> leaves_by_tree(const Held<CompactTrees>& self, nb::handle table, Index rows,
                                    int threads) {
  const HeldColumns columns(table, rows, self.kernel.features());
  auto leaves = allocate<std::int32_t>(self.kernel.size(), rows);
  without_gil([&] { self.kernel.find_leaves(columns.views, rows, threads, leaves.data()); });
  return leaves;
}

// In NumPy these two would take as long as the rest of a single row's prediction.
Result<double> logistic(const Input<const double, nb::shape<-1, 1, 1>, nb::c_contig>& scores) {
  auto shares = allocate<double>(scores.size(), 1, 2);
  for (std::size_t row = 0; row < scores.size(); ++row) {
    const double odds = std::exp(std::min(-scores.data()[row], 700.0));
    shares.data()[2 * row] = odds / (1 + odds);
    shares.data()[2 * row + 1] = 1 / (1 + odds);
  }
  return shares;
}

Result<double> softmax(const Input<const double, nb::ndim<3>, nb::c_contig>& scores) {
  auto shares = allocate<double>(scores.shape(0), scores.shape(1), scores.shape(2));
  for (std::size_t first = 0; first < scores.size(); first += scores.shape(2)) {
    const std::span own(shares.data() + first, scores.shape(2));
    const std::span given(scores.data() + first, own.size());
    const double highest = std::ranges::max(given);
    std::ranges::transform(given, own.begin(), [=](double score) { return std::exp(score - highest); });
    const double total = std::accumulate(own.begin(), own.end(), 0.0);
    for (double& share : own) share /= total;
  }
  return shares;
}

Result<double> column_arithmetic(char operation, const Doubles& first, const Doubles& second) {
  require(first.size() == second.size(), "the columns differ in length");
  auto results = allocate<double>(first.size());
  without_gil([&] { arithmetic(operation, first.data(), second.data(), std::ssize(first), results.data()); });
  return results;
}

Result<double> row_arithmetic(const Matrix& given, const char* letters, const Integers& sources) {
  const std::string_view operations(letters);
  const Index rows = given.shape(0), own = given.shape(1), derived = std::ssize(operations);
  require(std::ssize(sources) == 2 * derived &&
              std::all_of(sources.begin(), sources.end(), [=](Index at) { return at >= 0 && at < own; }),
          "each operation needs two of the columns");
  auto results = allocate<double>(rows, own + derived);
  double* next = results.data();
  for (Index row = 0; row < rows; ++row) {
    const double* const values = given.data() + row * own;
    next = std::copy_n(values, own, next);
    for (const std::int32_t* pair = sources.data(); const char operation : operations) {
      *next++ = operation == ' ' ? not_a_number : arithmetic(operation, values[pair[0]], values[pair[1]]);
      pair += 2;
    }
  }
  return results;
}

Result<std::int32_t> neighbours(const Integers& child_count, const Integers& rows, const Doubles& weights,
                                Index fewest_rows, const Doubles& shares, const Integers& nodes) {
  auto found = find_neighbours(child_count, rows, weights, fewest_rows, shares, nodes);
  return release(found);
}

}  // namespace

void bind_prediction(nb::module_& module) {
  nb::class_<TreePredictor>(module, "TreePredictor")
      .def("__init__", create_predictor, "splits"_a, "surrogates"_a.none(), "heaviest_branch"_a, "weights"_a,
           "stops"_a, "kinds"_a)
      .def_prop_ro("features", &TreePredictor::features)
      .def("find_leaves", find_leaves, "columns"_a, "rows"_a, "threads"_a, "chosen"_a.none() = nb::none())
      .def("find_permuted_leaves", find_permuted_leaves, "columns"_a, "rows"_a, "chosen"_a, "donors"_a)
      .def("find_shares", find_shares, "columns"_a, "begin"_a, "rows"_a, "enough"_a);
  nb::class_<Held<CompactTrees>>(module, "CompactTrees")
      .def_prop_ro("features", [](const Held<CompactTrees>& self) { return self.kernel.features(); })
      .def("sum_values", sum_values, "columns"_a, "rows"_a, "threads"_a, "start"_a)
      .def("sum_by_score", sum_by_score, "columns"_a, "rows"_a, "threads"_a, "start"_a, "scores"_a)
      .def("find_leaves", leaves_by_tree, "columns"_a, "rows"_a, "threads"_a);
  module.def("make_compact", make_compact, "batches"_a, "nodes"_a, "width"_a, "kinds"_a, "categories"_a);
  module.def("row_arithmetic", row_arithmetic, "given"_a, "operations"_a, "sources"_a);
  module.def("column_arithmetic", column_arithmetic, "operation"_a, "first"_a, "second"_a);
  module.attr("OPERAND_RANGE") = nb::make_tuple(smallest_operand, largest_operand);
  module.def("logistic", logistic, "scores"_a);
  module.def("softmax", softmax, "scores"_a);
  module.def("find_neighbours", neighbours, "child_count"_a, "rows"_a, "weights"_a, "fewest_rows"_a,
             "shares"_a, "nodes"_a);
}

}  // namespace splitwood
