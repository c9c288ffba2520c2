#include "predict/shap.hpp"

#include <map>
#include <optional>

#include "common/parallel.hpp"
#include "common/simd.hpp"
#include "predict/shap_routing.hpp"
#include "predict/shap_table.hpp"

namespace splitwood::shap {
namespace {

// The rows are passed over once for each batch of sections, whose tables should stay in the processor's
// cache.
constexpr Index usual_batch_numbers = 1 << 20, usual_batch_slots = 4096;
constexpr Index fewest_rows_for_codes = 16;

struct PlannedTree {
  const TreePredictor* predictor;
  std::vector<std::int32_t> places;  // of its inputs in the job's columns
  bool shares_rows;
  const Plan* plan;
};

// The sums for the columns and outputs that some part has, by block, so that rows are side by side.
class BlockSums {
 public:
  static constexpr std::int32_t spare = 0;  // a place whose sums are dropped

  BlockSums(const Job& job, std::span<const PlannedTree> trees, int threads)
      : job_(job), threads_(threads), places_(job.columns.size() * job.width, spare) {
    for (const PlannedTree& tree : trees) {
      for (const Section& section : tree.plan->sections) {
        for (const Part& part : section.parts)
          for_each_cell(tree, part, [&](Index cell) { places_[cell] = 1; });
      }
    }
    for (Index cell = 0; cell < std::ssize(places_); ++cell) {
      if (places_[cell] == spare) continue;
      offsets_.push_back(job.features[cell / job.width] * job.width + cell % job.width);
      places_[cell] = static_cast<std::int32_t>(offsets_.size());
    }
    sums_.resize(blocks_of(job.rows) * stride());
    for_each_block(job.rows, threads,
                   [&](Index block, int) { std::fill_n(of(block), stride(), ByRow<double>{}); });
  }

  ByRow<double>* of(Index block) { return sums_.data() + block * stride(); }

  // Returns where each of the part's cells is among a block's sums, and then the spare place.
  std::vector<std::int32_t> places_of(const PlannedTree& tree, const Part& part) const {
    std::vector<std::int32_t> found;
    found.reserve(part.cells() + 1);
    for_each_cell(tree, part, [&](Index cell) { found.push_back(places_[cell]); });
    found.push_back(spare);
    return found;
  }

  void add_to(double* by_row) {
    for_each_block(job_.rows, threads_, [&](Index block, int) {
      const ByRow<double>* const sums = of(block) + 1;
      for (Index row = 0; row < rows_in(block, job_.rows); ++row) {
        double* const own = by_row + (block * block_rows + row) * job_.table_columns * job_.width;
        for (Index place = 0; place < std::ssize(offsets_); ++place) own[offsets_[place]] += sums[place][row];
      }
    });
  }

 private:
  Index stride() const { return 1 + std::ssize(offsets_); }
  void for_each_cell(const PlannedTree& tree, const Part& part, auto visit) const {
    for (const Index input : part.columns) {
      for (const Index k : part.outputs) visit(tree.places[input] * job_.width + k);
    }
  }

  const Job& job_;
  const int threads_;
  std::vector<std::int32_t> places_;  // by the job's column and output
  std::vector<Index> offsets_;        // by place from 1, within a row of the job's sums
  RowVector<ByRow<double>> sums_;
};

// Explains every row by a few sections at a time, so that memory is bounded however large the trees.
class Batch {
 public:
  Batch(const Job& job, const CodedTable& table, int threads, BlockSums& sums)
      : job_(job), table_(table), sums_(sums), spaces_(threads) {}

  void add(const PlannedTree& tree, const Section& section) {
    const bool by_codes = job_.rows >= fewest_rows_for_codes && !tree.shares_rows;
    steps_.push_back({{*tree.predictor, tree.places, section, table_, by_codes}, tree.shares_rows, {}});
    for (const Part& part : section.parts) {
      auto& rule = rules_[part.points];
      if (rule.empty()) rule = job_.quadrature(part.points);
      Term& term = steps_.back().terms.emplace_back(Term{&part, rule, sums_.places_of(tree, part), {}});
      if (part.has_table) term.table.emplace(part);
    }
    most_slots_ = std::max(most_slots_, std::ssize(section.shares));
    slots_ += std::ssize(section.shares);
    numbers_ += section.table_size;
    if (slots_ >= usual_batch_slots || numbers_ >= usual_batch_numbers) finish();
  }

  void finish() {
    if (steps_.empty()) return;
    fill_tables();
    for_each_block(job_.rows, threads(), [&](Index block, int thread) { explain(block, spaces_[thread]); });
    steps_.clear();
    most_slots_ = slots_ = numbers_ = 0;
  }

 private:
  struct Term {
    const Part* part;
    std::span<const Point> points;
    std::vector<std::int32_t> places;
    std::optional<Table> table;
  };
  struct Step {
    Router router;
    bool shares_rows;
    std::vector<Term> terms;
  };
  // What a thread needs for one block.
  struct alignas(64) Space {
    std::vector<ByRow<Mask>> masks;
    std::vector<ByRow<double>> fractions;
    std::vector<Lanes> known;
    Integrator integrator;
  };

  int threads() const { return static_cast<int>(spaces_.size()); }

  void fill_tables() {
    constexpr Index line = 8;  // numbers in a cache line
    if (std::ssize(tables_) < numbers_ + line) {
      tables_ = {};
      tables_.resize(std::min(2 * numbers_, numbers_ + usual_batch_numbers) + line);
    }
    double* space =
        tables_.data() + -reinterpret_cast<std::uintptr_t>(tables_.data()) / sizeof(double) % line;
    std::vector<std::pair<Term*, double*>> tasks;
    for (Step& step : steps_) {
      for (Term& term : step.terms) {
        if (term.table) tasks.emplace_back(&term, std::exchange(space, space + term.table->size()));
      }
    }
    std::ranges::sort(tasks, std::greater(), [](const auto& task) { return task.first->table->size(); });
    parallel_for(std::ssize(tasks), threads(), [&](Index task, int) {
      tasks[task].first->table->fill(tasks[task].first->points, tasks[task].second);
    });
  }

  void explain(Index block, Space& space) const {
    for (const Step& step : steps_) {
      if (step.shares_rows) {
        step.router.route(block, ensure_size(space.fractions, most_slots_));
        for (const Term& term : step.terms) integrate(term, space.fractions.data(), block, space);
        continue;
      }
      step.router.route(block, ensure_size(space.masks, most_slots_));
      for (const Term& term : step.terms) {
        if (term.table) {
          term.table->add_values(space.masks.data(), term.places.data(), sums_.of(block));
        } else {
          integrate(term, space.masks.data(), block, space);
        }
      }
    }
  }

  template <class Known>
  void integrate(const Term& term, const ByRow<Known>* sources, Index block, Space& space) const {
    const Part& part = *term.part;
    Lanes* const known = ensure_size(space.known, std::ssize(part.edges));
    checkpoint();
    vectorised([&] {
      for (Index first = 0; first < rows_in(block, job_.rows); first += lanes) {
        for (Index edge = 0; edge < std::ssize(part.edges); ++edge) {
          const Known* const own = &sources[part.edges[edge].source][first];
          for (Index lane = 0; lane < lanes; ++lane) {
            if constexpr (std::is_same_v<Known, Mask>) {
              known[edge][lane] = own[lane] & 1;
            } else {
              known[edge][lane] = own[lane];
            }
          }
        }
        space.integrator.integrate(part, 0, known, term.points);
        for (Index cell = 0; cell < part.cells(); ++cell) {
          const Lanes values = space.integrator.values()[cell];
          double* const sums = &sums_.of(block)[term.places[cell]][first];
          for (Index lane = 0; lane < lanes; ++lane) sums[lane] += values[lane];
        }
      }
    });
  }

  const Job& job_;
  const CodedTable& table_;
  BlockSums& sums_;
  std::map<Index, std::vector<Point>> rules_;
  std::vector<Step> steps_;
  Index most_slots_ = 0, slots_ = 0, numbers_ = 0;
  RowVector<double> tables_;
  std::vector<Space> spaces_;
};

bool has_missing(const Column& column, Index rows) {
  const Index stored = column.sparse ? std::ssize(column.stored_rows) : rows;
  for (Index place = 0; place < stored; ++place) {
    if (std::isnan(column.stored(place))) return true;
  }
  return false;
}

// Unless the tree has its plan already, this makes one in `space`.
PlannedTree plan(const Job& job, Index number, Plan& space) {
  const ValuedTree& tree = job.trees.all[number];
  const TreePredictor& predictor = *tree.predictor;
  PlannedTree planned{&predictor, {}, false, &space};
  for (const std::int32_t feature : predictor.features()) {
    const auto found = std::ranges::lower_bound(job.features, feature);
    require(found != job.features.end() && *found == feature, "the trees need the columns that they test");
    planned.places.push_back(static_cast<std::int32_t>(found - job.features.begin()));
  }
  if (std::ranges::count(predictor.splits().missing_branch, shared) > 0) {
    planned.shares_rows = predictor.has_surrogates() || std::ranges::any_of(planned.places, [&](Index place) {
                            return has_missing(job.columns[place], job.rows);
                          });
  }
  if (job.trees.plans.empty()) {
    // A table has no place for a fraction of a row.
    space = plan_tree(tree, job.width, planned.shares_rows ? 0 : job.rows);
  } else {
    planned.plan = &job.trees.plans[number];
  }
  return planned;
}

}  // namespace

Trees::Trees(std::vector<ValuedTree> valued, Index value_width, bool for_few_rows, int threads)
    : all(std::move(valued)), width(value_width), plans(for_few_rows ? all.size() : 0) {
  for (const ValuedTree& tree : all) {
    const Index size = tree.predictor->nodes();
    require(width > 0 && std::ssize(tree.weights) == size && std::ssize(tree.values) == size * width,
            "each node needs a weight and values");
    nodes += size;
  }
  parallel_for(std::ssize(plans), threads_for(32 * nodes, threads),
               [&](Index place, int) { plans[place] = plan_tree(all[place], width, 0); });
}

std::vector<double> add_values(const Job& job, double* sums) {
  require(job.width == job.trees.width, "the sums don't fit");
  require(job.columns.size() == job.features.size(), "each feature needs its column");
  for (const Index feature : job.features)
    require(feature >= 0 && feature < job.table_columns, "no such column");
  const int threads = threads_for(4 * job.trees.nodes * (job.rows + lanes), job.threads);
  const ThreadPool pool(threads);

  std::vector<PlannedTree> trees(job.trees.all.size());
  std::vector<Plan> plans(trees.size());
  parallel_for(std::ssize(trees), threads,
               [&](Index place, int) { trees[place] = plan(job, place, plans[place]); });
  std::vector<double> expected(job.width);
  CodedTable table(job.columns, job.rows);
  if (job.rows >= fewest_rows_for_codes) {
    for (const PlannedTree& tree : trees) table.add_thresholds(*tree.predictor, tree.places);
    table.encode(threads);
  }
  BlockSums block_sums(job, trees, threads);
  Batch batch(job, table, threads, block_sums);
  // As one job, so that Ctrl-C is heard however short each batch is.
  run_interruptibly([&] {
    for (const PlannedTree& tree : trees) {
      for (Index k = 0; k < job.width; ++k) expected[k] += tree.plan->expected[k];
      for (const Section& section : tree.plan->sections) batch.add(tree, section);
      checkpoint();
    }
    batch.finish();
  });
  block_sums.add_to(sums);
  return expected;
}

}  // namespace splitwood::shap
