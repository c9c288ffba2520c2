#include "additive/bagged_rows.hpp"

#include "common/parallel.hpp"
#include "common/simd.hpp"

namespace splitwood {
namespace {

constexpr Index rows_per_task = 1024, rows_per_evaluation = 64, rows_per_checkpoint = 1 << 16;

Index count_tasks(Index rows) { return (rows + rows_per_task - 1) / rows_per_task; }

// Returns where each term's bins start outside the layout, which orders and pads them its own way.
std::vector<Index> first_bins(const HistogramLayout& table) {
  std::vector<Index> firsts{0};
  for (const BinnedColumn* column : table.binned().columns)
    firsts.push_back(firsts.back() + column->missing_code + 1);
  return firsts;
}

// The arrays that Loss::evaluate takes for a few rows, in which each bag of a row is a row of its own.
struct Evaluation {
  std::vector<double> targets, scores, gradients, hessians, losses;
};

// Evaluates the loss of one target. Under the softmax it has all the scores, and otherwise just its own.
double evaluate_rows(const Loss& loss, const Targets& targets, std::span<const std::uint8_t> counted,
                     Index output, Index begin, Index size, const ByBag* scores, ByBag* derivatives,
                     Evaluation& own) {
  const Index rows = std::ssize(counted), width = loss.scores / targets.outputs, count = size * bags;
  double *const labels = ensure_size(own.targets, count), *const raw = ensure_size(own.scores, count * width);
  double *const gradients = ensure_size(own.gradients, count * width),
                *const hessians = ensure_size(own.hessians, count),
                *const losses = ensure_size(own.losses, count);
  scores += output * rows + begin;
  for (Index row = 0; row < size; ++row)
    std::fill_n(labels + row * bags, bags, targets.values[(begin + row) * targets.outputs + output]);
  for (Index score = 0; width > 1 && score < width; ++score) {
    for (Index place = 0; place < count; ++place)
      raw[place * width + score] = scores[score * rows + place / bags].of[place % bags];
  }
  loss.evaluate(output, labels, width > 1 ? raw : scores->of, count, gradients, hessians, losses);

  return vectorised([=, &loss, &targets] {
    ByBag left_out = {};
    for (Index row = 0; row < size; ++row) {
      const std::int64_t bits = counted[begin + row];
      const ByBag weight = all_bags(targets.weights ? targets.weights[begin + row] : 1),
                  kept =
                      weight * ByBag::each([=](Index bag) { return static_cast<double>(bits >> bag & 1); });
      const auto of_row = [=](const double* values, Index stride) {
        return ByBag::each([=](Index bag) { return values[(row * bags + bag) * stride]; });
      };
      left_out += (weight - kept) * of_row(losses, 1);
      ByBag* const first = derivatives + output * rows + begin + row;
      if (width == 1) {
        first[0] = kept * of_row(gradients, 1);
        first[loss.scores * rows] = kept * of_row(hessians, 1);
        continue;
      }
      for (Index score = 0; score < width; ++score) {
        // A class's own hessian is p (1 - p), and its gradient's size is one of those two factors.
        const ByBag gradient = of_row(gradients + score, width),
                    factor = larger(gradient, ByBag{} - gradient);
        first[score * rows] = kept * gradient;
        first[(loss.scores + score) * rows] = kept * factor * (all_bags(1) - factor);
      }
    }
    return std::accumulate(left_out.of, left_out.of + bags, 0.0);
  });
}

// Calls use(task, score, begin, the changes to the rows from `begin`) for each task's rows and each score.
void for_each_change(const HistogramLayout& table, const ByBag* steps, Index width, int threads, auto use) {
  const Index rows = table.binned().rows, tasks = count_tasks(rows);
  const std::vector<Index> firsts = first_bins(table);
  const HistogramLayout::Group all = table.all_columns();
  // A row doesn't list a column's most frequent bin, so every row gets its step, and the others the rest.
  RowVector<ByBag> laid_out(width * table.bins());
  std::vector<ByBag> shared(width);
  for (Index score = 0; score < width; ++score) {
    for (const HistogramLayout::ColumnBins& column : table.columns(all)) {
      const ByBag* const own = steps + score * firsts.back() + firsts[column.feature];
      const ByBag usual = column.most_frequent < 0 ? ByBag{} : own[column.most_frequent];
      shared[score] += usual;
      std::transform(own, own + column.codes, &laid_out[score * table.bins() + column.first_bin],
                     [&](const ByBag& step) { return step - usual; });
    }
  }
  parallel_for(width * tasks, threads_for(width * rows * (table.bins_per_row() + 4), threads),
               [&](Index job, int) {
                 const Index score = job / tasks, begin = job % tasks * rows_per_task;
                 vectorised([&, bins = &laid_out[score * table.bins()], start = shared[score]] {
                   use(job, score * rows, begin, std::min(begin + rows_per_task, rows), [&](Index row) {
                     ByBag change = start;
                     table.for_each_bin(all, row, [&](Index bin) { change += bins[bin]; });
                     return change;
                   });
                 });
               });
}

}  // namespace

double find_derivatives(const Loss& loss, const Targets& targets, std::span<const std::uint8_t> counted,
                        const ByBag* scores, ByBag* derivatives, int threads) {
  const Index rows = std::ssize(counted);
  threads = threads_for(rows * loss.scores * bags * 4, threads);
  std::vector<Evaluation> buffers(threads);
  std::vector<double> sums(count_tasks(rows));
  parallel_for(std::ssize(sums), threads, [&](Index task, int thread) {
    const Index end = std::min((task + 1) * rows_per_task, rows);
    for (Index row = task * rows_per_task; row < end; ++row)
      Targets{targets.values, nullptr, targets.outputs, targets.classes}.check(row);
    double sum = 0;
    for (Index begin = task * rows_per_task; begin < end; begin += rows_per_evaluation) {
      for (Index output = 0; output < targets.outputs; ++output)
        sum +=
            evaluate_rows(loss, targets, counted, output, begin, std::min(rows_per_evaluation, end - begin),
                          scores, derivatives, buffers[thread]);
    }
    sums[task] = sum;
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

Index count_bins(const HistogramLayout& table) { return first_bins(table).back(); }

void sum_by_bin(const HistogramLayout& table, const ByBag* values, Index arrays, ByBag* histograms,
                int threads) {
  const Index rows = table.binned().rows;
  const std::vector<Index> firsts = first_bins(table);
  threads = threads_for(arrays * rows * (table.bins_per_row() + 4), threads);
  const std::vector<HistogramLayout::Group> groups = table.groups((threads + arrays - 1) / arrays);
  parallel_for(arrays * std::ssize(groups), threads, [&](Index job, int) {
    const HistogramLayout::Group& group = groups[job / arrays];
    RowVector<ByBag> sums(group.last_bin - group.first_bin, ByBag{});
    ByBag total = {};
    for (Index begin = 0; begin < rows; begin += rows_per_checkpoint) {
      if (begin > 0) checkpoint();
      total +=
          vectorised([&, own = values + job % arrays * rows, bins = sums.data(), first = group.first_bin] {
            ByBag sum = {};
            for (Index row = begin; row < std::min(begin + rows_per_checkpoint, rows); ++row) {
              const ByBag value = own[row];
              sum += value;
              table.for_each_bin(group, row, [&](Index bin) { bins[bin - first] += value; });
            }
            return sum;
          });
    }
    for (const HistogramLayout::ColumnBins& column : table.columns(group)) {
      ByBag* const bins = &sums[column.first_bin - group.first_bin];
      if (column.most_frequent >= 0)
        bins[column.most_frequent] = total - std::accumulate(bins, bins + column.codes, ByBag{});
      std::copy_n(bins, column.codes, histograms + job % arrays * firsts.back() + firsts[column.feature]);
    }
  });
}

void add_steps(const HistogramLayout& table, const ByBag* steps, Index width, ByBag* scores, int threads) {
  for_each_change(table, steps, width, threads, [=](Index, Index first, Index begin, Index end, auto change) {
    for (Index row = begin; row < end; ++row) scores[first + row] += change(row);
  });
}

void measure_steps(const HistogramLayout& table, const ByBag* steps, Index width, const ByBag* hessians,
                   StepSize* sizes, int threads) {
  const Index tasks = count_tasks(table.binned().rows);
  std::vector<StepSize> by_job(width * tasks);
  for_each_change(
      table, steps, width, threads, [&](Index job, Index first, Index begin, Index end, auto change) {
        ByBag curvature = {}, longest_squared = {};
        for (Index row = begin; row < end; ++row) {
          const ByBag own = change(row), squared = own * own;
          curvature += hessians[first + row] * squared;
          longest_squared = larger(longest_squared, squared);
        }
        by_job[job] = {curvature, ByBag::each([&](Index bag) { return std::sqrt(longest_squared.of[bag]); })};
      });
  std::fill_n(sizes, width, StepSize{});
  for (Index job = 0; job < width * tasks; ++job) {
    StepSize& size = sizes[job / tasks];
    size = {size.curvature + by_job[job].curvature, larger(size.longest, by_job[job].longest)};
  }
}

}  // namespace splitwood
