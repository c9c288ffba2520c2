// The bindings of gradient boosting.
#include "bindings/conversions.hpp"
#include "boosting/booster.hpp"

using namespace nanobind::literals;

namespace splitwood {
namespace {

using Scores = nb::ndarray<double, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

// Keeps alive the arrays that the booster points into.
struct HeldBooster {
  Matrix targets;
  std::optional<Vector<double>> weights;
  Vector<std::int8_t> masks;
  Scores scores;
  Booster booster;
};

void create_booster(HeldBooster* self, const HistogramLayout& table, Matrix values,
                    std::optional<Vector<double>> weights, Index classes, Vector<std::int8_t> masks,
                    Scores scores, LossKind kind, double quantile, const BoostRules& rules,
                    std::uint64_t seed, Index first_round, nb::handle comm, int threads) {
  const auto rows = static_cast<std::size_t>(table.binned().rows);
  const Targets targets = view_targets(values, weights, classes, rows);
  require(masks.size() == rows && scores.shape(0) == rows, "each row needs a role and scores");
  const Loss loss{kind, quantile, static_cast<Index>(scores.shape(1))};
  new (self) HeldBooster{values,
                         weights,
                         masks,
                         scores,
                         {table, targets, masks.data(), scores.data(), loss, rules, seed, first_round,
                          read_communicator(comm, table.binned().rows), threads}};
}

Result<double> advance(HeldBooster& self, std::uint32_t rounds) {
  auto losses = allocate<double>(Index{rounds}, 2);
  without_gil([&] { self.booster.advance(rounds, losses.data()); });
  return losses;
}

void add_tree(HeldBooster& self, const Matrix& gradients, const Matrix& hessians, nb::handle refit) {
  require(gradients.size() == self.scores.size() && hessians.size() == self.scores.size(),
          "each score needs a gradient and a hessian");
  require(
      std::ranges::all_of(std::span(hessians.data(), hessians.size()), [](double one) { return one >= 0; }),
      "a hessian is negative");
  const Booster::LeafRefit call = [refit](std::vector<std::int32_t> by_row, Index leaves) {
    const nb::gil_scoped_acquire acquired;
    return copy(nb::cast<Vector<double>>(refit(hand_over(std::move(by_row)), leaves)));
  };
  without_gil(
      [&] { self.booster.add_tree(gradients.data(), hessians.data(), refit.is_none() ? nullptr : call); });
}

nb::tuple take_trees(HeldBooster& self) {
  return nb::make_tuple(write_tree(std::exchange(self.booster.trees, {})),
                        hand_over(std::exchange(self.booster.node_counts, {})));
}

// In NumPy this would take as long as the rest of a single row's prediction.
Result<double> logistic(
    const nb::ndarray<const double, nb::shape<-1, 1, 1>, nb::c_contig, nb::device::cpu>& scores) {
  auto shares = allocate<double>(scores.size(), 1, 2);
  for (std::size_t row = 0; row < scores.size(); ++row) {
    const double odds = std::exp(std::min(-scores.data()[row], 700.0));
    shares.data()[2 * row] = odds / (1 + odds);
    shares.data()[2 * row + 1] = 1 / (1 + odds);
  }
  return shares;
}

}  // namespace

void bind_boosting(nb::module_& module) {
  module.attr("MOST_BOOSTED_LEAVES") = most_boosted_leaves;
  module.attr("STRIPE_ROWS") = stripe_rows;
  module.def("logistic", logistic, "scores"_a);

  nb::enum_<LossKind>(module, "LossKind")
      .value("given", LossKind::given)
      .value("squared", LossKind::squared)
      .value("quantile", LossKind::quantile)
      .value("huber", LossKind::huber)
      .value("poisson", LossKind::poisson)
      .value("binary", LossKind::binary)
      .value("multiclass", LossKind::multiclass);

  nb::class_<BoostRules>(module, "BoostRules")
      .def(nb::init<>())
      .def_rw("learning_rate", &BoostRules::learning_rate)
      .def_rw("max_leaves", &BoostRules::max_leaves)
      .def_rw("max_depth", &BoostRules::max_depth)
      .def_rw("min_leaf_rows", &BoostRules::min_leaf_rows)
      .def_rw("l1", &BoostRules::l1)
      .def_rw("l2", &BoostRules::l2)
      .def_rw("max_step", &BoostRules::max_step)
      .def_rw("row_share", &BoostRules::row_share)
      .def_rw("max_features", &BoostRules::max_features)
      .def_rw("checks_dates", &BoostRules::checks_dates)
      .def_rw("random_cut_share", &BoostRules::random_cut_share)
      .def_rw("category_penalty", &BoostRules::category_penalty)
      .def_rw("monotonic_cst", &BoostRules::monotonic_cst);

  nb::class_<HistogramLayout>(module, "HistogramLayout")
      .def(
          "__init__",
          [](HistogramLayout* self, const HeldBinnedTable& held, bool is_shared, int threads) {
            without_gil([&] { new (self) HistogramLayout(held.table, is_shared, threads); });
          },
          "table"_a, "is_shared"_a, "threads"_a, nb::keep_alive<1, 2>());

  nb::class_<HeldBooster>(module, "Booster")
      .def("__init__", create_booster, "table"_a, "targets"_a, "weights"_a.none(), "classes"_a, "masks"_a,
           "scores"_a.noconvert(), "loss"_a, "quantile"_a, "rules"_a, "seed"_a, "first_round"_a, "comm"_a,
           "threads"_a, nb::keep_alive<1, 2>(), nb::keep_alive<1, 13>())
      .def("advance", advance, "rounds"_a)
      .def("add_tree", add_tree, "gradients"_a, "hessians"_a, "refit"_a.none())
      .def("take_trees", take_trees);
}

}  // namespace splitwood
