#include "sink/target/source_order.h"

#include <algorithm>

namespace fanlog {

void visit_in_source_order(const std::vector<RowSection>& sections,
                           const std::function<void(size_t section, const Commit&, const Change&)>& take) {
  struct Cursor {
    uint32_t order;
    size_t section;
    size_t transaction;
    size_t change;
  };
  const auto later = [](const Cursor& one, const Cursor& other) { return one.order > other.order; };
  std::vector<Cursor> heap;
  const auto enter = [&](size_t index, size_t transaction, size_t change) {
    const RowSection& section = sections[index];
    for (; transaction < section.transactions.size(); ++transaction) {
      const RowSection::Transaction& run = section.transactions[transaction];
      change = std::max(change, run.first);
      if (change == run.first + run.count) continue;
      heap.push_back({section.order[change], index, transaction, change});
      return std::push_heap(heap.begin(), heap.end(), later);
    }
  };
  for (size_t index = 0; index < sections.size(); ++index) enter(index, 0, 0);
  while (!heap.empty()) {
    std::pop_heap(heap.begin(), heap.end(), later);
    const Cursor next = heap.back();
    heap.pop_back();
    const RowSection& section = sections[next.section];
    take(next.section, section.transactions[next.transaction].commit, section.changes[next.change]);
    enter(next.section, next.transaction, next.change + 1);
  }
}

}  // namespace fanlog
