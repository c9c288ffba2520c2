// The bindings of gradient boosting.
#include "bindings/conversions.hpp"
#include "boosting/booster.hpp"

namespace splitwood {
namespace {

void create_layout(HistogramLayout* self, const Held<BinnedTable>& table, bool is_shared, int threads) {
  without_gil([&] { new (self) HistogramLayout(table.kernel, is_shared, threads); });
}

void create_booster(Held<Booster>* self, const HistogramLayout& table, Matrix values, Weights weights,
                    Index classes, Vector<std::int8_t> masks, InPlace<2> scores, LossKind kind,
                    std::vector<double> parameters, const BoostParams& params, std::uint64_t seed,
                    Index first_round, nb::handle comm, int threads) {
  const auto rows = static_cast<std::size_t>(table.binned().rows);
  const Targets targets = view_targets(values, weights, classes, rows);
  require(masks.size() == rows && scores.shape(0) == rows, "each row needs a mask and scores");
  const Loss loss{kind, static_cast<Index>(scores.shape(1)), std::move(parameters)};
  new (self) Held<Booster>{{values, weights, masks, scores},
                           {table, targets, masks.data(), writable_data(scores), loss, params, seed,
                            first_round, read_communicator(comm, table.binned().rows), threads}};
}

Result<double> advance(Held<Booster>& self, std::uint32_t rounds) {
  auto losses = allocate<double>(Index{rounds}, Booster::losses_per_round);
  without_gil([&] { self.kernel.advance(rounds, losses.data()); });
  return losses;
}

void add_tree(Held<Booster>& self, const Matrix& gradients, const Matrix& hessians, nb::handle refit) {
  for (const Matrix* given : {&gradients, &hessians})
    require(std::equal(given->shape_ptr(), given->shape_ptr() + 2, self.kernel.score_shape().begin()),
            "each score needs a gradient and a hessian");
  require(std::ranges::all_of(hessians, [](double one) { return one >= 0; }), "a hessian is negative");
  const Booster::LeafRefit call = [refit](std::vector<std::int32_t> by_row, Index leaves) {
    const nb::gil_scoped_acquire acquired;
    return copy(nb::cast<Doubles>(refit(release(by_row), leaves)));
  };
  without_gil(
      [&] { self.kernel.add_tree(gradients.data(), hessians.data(), refit.is_none() ? nullptr : call); });
}

nb::tuple sum_losses(Held<Booster>& self, const Doubles& losses) {
  require(static_cast<Index>(losses.size()) == self.kernel.score_shape()[0], "each row needs a loss");
  std::array<double, 2> sums;
  without_gil([&] { sums = self.kernel.sum_losses(losses.data()); });
  return nb::make_tuple(sums[0], sums[1]);
}

nb::tuple take_trees(Held<Booster>& self) {
  return nb::make_tuple(write_tree(std::exchange(self.kernel.trees, {})), release(self.kernel.node_counts));
}

// For tests. `bins` is codes x words, and both units are 1.
double bound_proxy_gain(const Input<const Fixed, nb::ndim<2>, nb::c_contig>& bins, int count_bits,
                        Index min_leaf_rows, double l2) {
  const auto codes = static_cast<Index>(bins.shape(0)), words = static_cast<Index>(bins.shape(1));
  require(codes > 1 && (words == 2 || words == 4 || words == 8) && count_bits > 0 && count_bits < 62,
          "no histogram has that format");
  BinSums total = {};
  for (Index item = 0; item < codes * words; ++item) total[item % words] += bins.data()[item];
  return GainBound({words - 1, words, count_bits}, total.data(), min_leaf_rows, l2)
      .proxy_gain(bins.data(), codes);
}

}  // namespace

void bind_boosting(nb::module_& module) {
  module.attr("MOST_BOOSTED_LEAVES") = most_boosted_leaves;
  module.attr("BLOCK_ROWS") = rows_per_block;
  nb::enum_<LossKind>(module, "LossKind")
      .value("custom", LossKind::custom)
      .value("squared", LossKind::squared)
      .value("quantile", LossKind::quantile)
      .value("huber", LossKind::huber)
      .value("poisson", LossKind::poisson)
      .value("gamma", LossKind::gamma)
      .value("tweedie", LossKind::tweedie)
      .value("binary", LossKind::binary)
      .value("multiclass", LossKind::multiclass);
  nb::class_<BoostParams>(module, "BoostParams")
      .def(nb::init<>())
      .def_rw("learning_rate", &BoostParams::learning_rate)
      .def_rw("max_leaves", &BoostParams::max_leaves)
      .def_rw("max_depth", &BoostParams::max_depth)
      .def_rw("min_leaf_rows", &BoostParams::min_leaf_rows)
      .def_rw("min_split_rows", &BoostParams::min_split_rows)
      .def_rw("min_gain", &BoostParams::min_gain)
      .def_rw("measures_out_of_bag", &BoostParams::measures_out_of_bag)
      .def_rw("l1", &BoostParams::l1)
      .def_rw("l2", &BoostParams::l2)
      .def_rw("max_step", &BoostParams::max_step)
      .def_rw("row_share", &BoostParams::row_share)
      .def_rw("max_features", &BoostParams::max_features)
      .def_rw("checks_dates", &BoostParams::checks_dates)
      .def_rw("random_cut_share", &BoostParams::random_cut_share)
      .def_rw("category_penalty", &BoostParams::category_penalty)
      .def_rw("threshold_penalty", &BoostParams::threshold_penalty)
      .def_rw("path_smoothing", &BoostParams::path_smoothing)
      .def_rw("step_bits", &BoostParams::step_bits)
      .def_rw("step_unit", &BoostParams::step_unit)
      .def_rw("monotonic_cst", &BoostParams::monotonic_cst)
      .def_rw("interactions", &BoostParams::interactions);
  nb::class_<HistogramLayout>(module, "HistogramLayout")
      .def("__init__", create_layout, "table"_a, "is_shared"_a, "threads"_a, nb::keep_alive<1, 2>());
  nb::class_<Held<Booster>>(module, "Booster")
      .def("__init__", create_booster, "table"_a, "targets"_a, "weights"_a.none(), "classes"_a, "masks"_a,
           "scores"_a.noconvert(), "loss"_a, "parameters"_a, "params"_a, "seed"_a, "first_round"_a, "comm"_a,
           "threads"_a, nb::keep_alive<1, 2>(), nb::keep_alive<1, 13>())
      .def("advance", advance, "rounds"_a)
      .def("add_tree", add_tree, "gradients"_a, "hessians"_a, "refit"_a.none())
      .def("sum_losses", sum_losses, "losses"_a)
      .def("take_trees", take_trees);
  module.def("bound_proxy_gain", bound_proxy_gain, "bins"_a, "count_bits"_a, "min_leaf_rows"_a, "l2"_a);
}

}  // namespace splitwood
